"""The nuScenes layout."""
