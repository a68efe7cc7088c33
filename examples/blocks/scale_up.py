"""Train on blocks/on with 3 to 5 blocks, then evaluate the policy on 200 blocks."""

import rrl

domain = rrl.load("blocks/on")
agent = rrl.RelationalQLearning(domain, seed=0).learn(sizes=range(3, 6), episodes=100)
print(agent.policy.summary())
print(rrl.evaluate(agent.policy, domain, sizes=[4, 200], episodes=5, loop_guard=False))

state = domain.reset(size=200, seed=1)
explanation = agent.policy.why(state)
print(f"First, {agent.policy.act(state)}: rule {explanation.number}, with {explanation.bindings}")

agent.policy.save("on.pl")
rrl.draw_policy(agent.policy, "on-rules.png")
rrl.plot_learning_curve(agent.history, "on-curve.png", title="blocks/on")
