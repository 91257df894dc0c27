"""Build the message packages that have no wheel into this environment, for the tests."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

from mmmot_ros.messages.definitions import FIELDS

USES = ("std_msgs", "geometry_msgs", "unique_identifier_msgs")
TYPES = FIELDS | {"tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms"}

MANIFEST = """<package format="3">
  <name>{name}</name><version>0.0.0</version><description>For tests</description>
  <maintainer email="tests@mmmot-ros.example">tests</maintainer><license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""
CMAKE = """cmake_minimum_required(VERSION 3.20)
project({name})
foreach(package ament_cmake rosidl_default_generators {uses})
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES {uses})
set_target_properties({name}__rosidl_generator_c PROPERTIES UNITY_BUILD OFF)  # its names collide
ament_package()
"""


def point_wheels_at_local_headers(prefix: Path) -> None:
    """Replace the include folders of the machine that built the wheels."""
    here = f'INTERFACE_INCLUDE_DIRECTORIES "{sysconfig.get_path("include")};{np.get_include()}"'
    for file in prefix.glob("share/*/cmake/*generator_pyExport.cmake"):
        file.write_text(re.sub(r'INTERFACE_INCLUDE_DIRECTORIES "/[^"]*"', here, file.read_text()))


def write_package(folder: Path) -> None:
    """Write the sources of one message package."""
    (folder / "msg").mkdir(parents=True)
    files = {
        name.partition("/")[2] + ".msg": fields
        for name, fields in TYPES.items()
        if name.startswith(f"{folder.name}/")
    }
    for name, fields in files.items():
        (folder / name).write_text(fields.replace("; ", "\n") + "\n")
    (folder / "package.xml").write_text(MANIFEST.format(name=folder.name))
    cmake = CMAKE.format(name=folder.name, files=" ".join(files), uses=" ".join(USES))
    (folder / "CMakeLists.txt").write_text(cmake)


def main() -> None:
    """Build and install every package of TYPES."""
    prefix = Path(sys.prefix)
    point_wheels_at_local_headers(prefix)
    paths = {"AMENT_PREFIX_PATH": str(prefix), "CMAKE_PREFIX_PATH": str(prefix)}
    paths["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as workspace:
        for name in {name.partition("/")[0] for name in TYPES}:
            write_package(Path(workspace, "src", name))
        build = ["colcon", "build", "--merge-install", "--install-base", "install", "--cmake-args"]
        options = ["-DBUILD_TESTING=OFF", f"-DPython3_EXECUTABLE={sys.executable}", "-Wno-dev"]
        options.append("-DCMAKE_UNITY_BUILD=ON")  # or most time goes to reading the same headers
        done = subprocess.run(
            [*build, *options],
            cwd=workspace,
            env=os.environ | paths,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        for part in ("lib", "share"):
            shutil.copytree(Path(workspace, "install", part), prefix / part, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
