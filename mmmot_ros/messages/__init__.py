"""ROS messages to frames, and tracks to ROS messages.

Fields are read by name, so rclpy's and rosbags' message objects work alike.
"""
