"""The region that a general policy covers on grid maps (Rajendran and Huber, Figure 4)."""

import math

import numpy as np
lazy from matplotlib.figure import Figure

from rrl.logic.state import State
from rrl.logic.terms import term
from rrl.skills.rules import RuleOptions, Skill
from rrl.worlds.domain import Domain
from rrl.worlds.grid import enumerate_agent_poses

_MAX_COLUMNS = 3


def _get_coordinates(state: State, predicate: str) -> np.ndarray:
    return np.array([fact.args for fact in state.facts if fact.name == predicate])


def draw_coverage(domain: Domain, skill: Skill, problems: dict[str, State]) -> Figure:
    """Draw a panel for each titled problem, with the skill bound to the problem's target."""
    rows, columns = math.ceil(len(problems) / _MAX_COLUMNS), min(len(problems), _MAX_COLUMNS)
    figure = Figure(figsize=(4 * columns, 3.8 * rows + 0.5), layout="constrained")
    option = RuleOptions(domain, [skill])
    for panel_number, (title, problem) in enumerate(problems.items(), 1):
        axes = figure.add_subplot(rows, columns, panel_number)
        goal = domain.query(problem, "target(Place), position(Place, X, Y)")[0]
        walls = _get_coordinates(problem, "wall")
        (west, north), (east, south) = walls.min(axis=0), walls.max(axis=0)
        heading_counts, arrows = np.zeros((south - north + 1, east - west + 1)), []
        for state in enumerate_agent_poses(problem):
            (x, y), (dx, dy) = (_get_coordinates(state, name)[0] for name in ("at", "facing"))
            action = option.select_action(term(skill.name, goal["Place"]), state)
            heading_counts[y - north, x - west] += action is not None
            if action == "forward":
                arrows.append((x, y, dx, dy))
        heading_counts[walls[:, 1] - north, walls[:, 0] - west] = np.nan
        extent = (west - 0.5, east + 0.5, south + 0.5, north - 0.5)
        axes.imshow(heading_counts, cmap="Blues", vmin=0, vmax=10, extent=extent)
        if arrows:
            vectors = np.transpose(arrows)
            axes.quiver(*vectors, angles="xy", scale_units="xy", scale=2.2, width=0.005)
        axes.plot(goal["X"], goal["Y"], "*", color="crimson", markersize=13)
        axes.set(title=title, xticks=[], yticks=[], facecolor="0.25")
    shading = f"Shaded: where {skill.name} is applicable, darker for more headings."
    caption = f"{shading} Arrows: the headings in which it goes forward."
    figure.supxlabel(caption, fontsize="medium", wrap=True)
    return figure
