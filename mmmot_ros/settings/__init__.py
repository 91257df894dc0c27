"""Every setting, declared once, in the groups that `Config` joins."""
