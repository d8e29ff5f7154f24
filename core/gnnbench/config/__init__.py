"""The schema of a preset, and the rules for reading, completing and checking one."""
