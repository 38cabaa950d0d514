"""ROS 1 and ROS 2 bags and messages, with no ROS installed. Bags need the `ros` extra."""
