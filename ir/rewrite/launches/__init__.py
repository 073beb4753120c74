"""The rewrites that come last, and decide what one launch covers."""
