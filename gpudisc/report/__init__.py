"""Showing results: findings as text (text.py), plots (plots/) and the HTML report (page/)."""
