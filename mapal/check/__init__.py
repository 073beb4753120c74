"""From the syntax tree to the typed tree: names, types, sizes and the rules of control flow."""
