"""Running multi-pass work inside a lazy query, in a fixed row order and in flat memory."""
