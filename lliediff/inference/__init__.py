"""From a weights file and a dark picture to a bright one."""
