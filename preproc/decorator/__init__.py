"""The decorator: where a call runs, which backend it answers in, and the base class of steps."""
