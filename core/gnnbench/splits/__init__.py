"""Who trains, validates and tests, and which edges each of them may see."""
