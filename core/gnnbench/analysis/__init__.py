"""What tells a user which strategy to choose: inspect, plan, gradient quality, sweep and compare."""
