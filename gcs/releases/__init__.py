"""All that differs between Ray's releases. No other module compares versions."""
