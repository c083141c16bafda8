"""From raw answers to marks: keys, blanks, booklets and retakes."""
