"""Build with colcon or with pip."""

from glob import glob

from setuptools import find_packages, setup

NAME = "mmmot_ros"
INTEL_LINUX = "sys_platform == 'linux' and platform_machine == 'x86_64'"
ELSEWHERE = "(sys_platform != 'linux' or platform_machine != 'x86_64')"
# A library is left out on the Pythons for which it has no build.
OPTIONAL = [
    "av>=10",  # videos
    f"open3d-cpu>=0.18; python_version < '3.15' and {INTEL_LINUX}",  # the simulator
    f"open3d>=0.18; python_version < '3.15' and {ELSEWHERE}",
    "onnxruntime>=1.16; python_version < '3.15'",  # Autoware's detector, and exported networks
    "onnxscript>=0.2",  # mmmot export
    "scikit-learn>=1.0",  # training the cues
    "trackeval>=1.3",  # scores
    "kiss-icp>=1.2.3; python_version < '3.14'",  # ego motion without odometry
    "distributed>=2023.1",  # --jobs and --cluster
    "huggingface_hub>=0.20",  # models from the hub
]

setup(
    name=NAME,
    version="0.10.0",
    description="Camera and LiDAR 3D multi-object tracking for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",  # a node runs in the Python of its ROS, and this is Humble's
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["models/*", "py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.*")),
    ],
    install_requires=[
        "lz4>=3.1",
        "numba>=0.57",
        "numpy>=1.21",
        "opencv-python-headless>=4.5",
        "pillow>=9",
        "pyyaml>=5.4",
        "rosbags>=0.11.7",
        "rosbags-image>=0.10.4",
        "safetensors>=0.4",
        "scipy>=1.8",
        "torch>=2.2",
        "tqdm>=4.57",
        "zstandard>=0.17",
    ],
    extras_require={"all": OPTIONAL, "test": ["pytest"]},
    entry_points={
        "console_scripts": [
            "mmmot = mmmot_ros.cli.main:main",
            "tracker_node = mmmot_ros.nodes.tracker:main",
            "detector_node = mmmot_ros.nodes.detector:main",
            "player_node = mmmot_ros.nodes.player:main",
        ]
    },
)
