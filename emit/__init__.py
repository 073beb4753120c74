"""From the IR and its plans to the text of one `.cu` file."""
