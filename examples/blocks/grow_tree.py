"""Watch TG's Q-tree grow on blocks/unstack, then draw it and export its (a, s, Q) examples."""

import rrl

agent = rrl.make_learner("tg", rrl.load("blocks/unstack"), seed=0)
agent.report_every = 2  # episodes between calls of the callback
leaf_counts = set()


def print_grown_tree(point):
    if agent.q.leaf_count not in leaf_counts:
        leaf_counts.add(agent.q.leaf_count)
        print(f"After {point.episodes} episodes, {point.note}:\n{agent.q}")


agent.learn(sizes=[4], episodes=30, callback=print_grown_tree)
rrl.draw_tree(agent.q, "unstack-tree.png")
agent.q.save_examples("unstack.kb")
print("Wrote unstack-tree.png, unstack.kb and unstack.s. Next: rrl fit unstack.kb")
