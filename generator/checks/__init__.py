"""`runshelf check`: verifies a built archive, or one page, before it is published."""
