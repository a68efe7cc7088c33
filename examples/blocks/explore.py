"""Query a state, take an action, and evaluate a manually written policy, without training."""

import rrl

domain = rrl.load("blocks/unstack")
state = domain.state("block(a). block(b). block(c). on(a, b). on(b, c). on(c, floor).")
print(domain.draw(state))
print("Above c:", [answer["X"] for answer in domain.query(state, "above(X, c)")])
print("Legal:", domain.actions(state))

step = domain.step(state, "move(a, floor)")
print(f"After move(a, floor), with reward {step.reward}:\n{domain.draw(step.state)}")

manual_policy = rrl.RulePolicy("policy(move(Block, floor)) :- legal(move(Block, floor)).")
print(rrl.evaluate(manual_policy, domain, sizes=[4, 50], episodes=5, max_states=0))
