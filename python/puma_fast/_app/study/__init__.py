"""From files to a study: every system's answers to the same items, with an audit."""
