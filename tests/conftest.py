"""Loads the plugin that every pytest suite shares."""

pytest_plugins = ["timing"]
