"""The design space: inputs, their bounds, and the region that constraints leave."""
