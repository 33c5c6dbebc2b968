"""A catalog's items in Redis, and each worker's copy of them."""
