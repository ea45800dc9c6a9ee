"""Why an actor, a placement group or a node is as it is, in plain words."""
