"""From the typed tree to the IR: products are split, and jumps become structured control flow."""
