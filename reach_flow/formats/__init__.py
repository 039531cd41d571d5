"""Text and files to data and back, for `read`, `write` and `parse` alike."""
