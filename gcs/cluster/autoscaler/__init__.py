"""What the autoscalers read from us, and what they tell us."""
