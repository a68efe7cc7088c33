"""Transfer between tasks. Each method returns a Policy, QFunction, Option, Mapping or learner."""
