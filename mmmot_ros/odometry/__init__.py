"""The vehicle's own motion: following its poses, estimating them, and deskewing scans."""
