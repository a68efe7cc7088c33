import pytest

import rrl
from rrl.worlds.grid import GridMap, enumerate_agent_poses

MAP = "#######\n#.>#..#\n#..G..#\n#######\n"


def get_successor_probabilities(domain, state, action):
    return {step.state.fluents: p for p, step in domain.outcomes(state, action)}


def test_drawing_a_parsed_map_round_trips(reach):
    assert reach.draw(GridMap(MAP).problem(reach)) == MAP


def test_transitions_and_rewards_match_the_paper(reach):
    state = GridMap("#####\n#.>G#\n#####").problem(reach)
    east, north, south = "facing(1,0)", "facing(0,-1)", "facing(0,1)"
    assert get_successor_probabilities(reach, state, "turn_left") == pytest.approx(
        {("at(2,1)", north): 0.8, ("at(2,1)", south): 0.1, ("at(3,1)", east): 0.1}
    )
    results = [(p, step.reward, step.success) for p, step in reach.outcomes(state, "forward")]
    assert sorted(results) == [(0.1, -0.25, False), (0.1, -0.25, False), (0.8, 99.75, True)]


def test_walls_and_the_map_edge_block_movement(reach):
    for text in (MAP, "G.>"):
        state = GridMap(text).problem(reach)
        assert get_successor_probabilities(reach, state, "forward")[state.fluents] == 0.8


def test_a_doorway_belongs_to_both_rooms(reach):
    state = GridMap(MAP).problem(reach)
    assert reach.query(state, "part_of(door1, Room)") == [{"Room": "room1"}, {"Room": "room2"}]
    assert len(set(enumerate_agent_poses(state))) == 9 * 4


def test_cleaning_rewards_each_item_in_the_bin():
    domain = rrl.load("grid/cleaning")
    state = GridMap(">bTr").problem(domain)

    def take_actions(*actions):
        nonlocal state
        for action in actions:
            step = max(domain.outcomes(state, action), key=lambda outcome: outcome[0])[1]
            state = step.state
        return step.reward, step.success

    assert take_actions("forward", "pick_drop", "forward", "pick_drop") == (99.75, False)
    assert take_actions("pick_drop") == (-0.25, False)
    take_actions("forward", "pick_drop", "turn_left", "turn_left", "forward")
    assert take_actions("pick_drop") == (99.75, True)


@pytest.mark.parametrize("size", [1, 3, 6])
def test_generated_rooms_survive_drawing_and_parsing(reach, size):
    def list_room_cells(state):
        query = "room(_R), findall([_X, _Y], floor(_R, _X, _Y), _All), msort(_All, Cells)"
        return sorted(answer["Cells"] for answer in reach.query(state, query))

    generated = reach.reset(size, seed=size)
    assert list_room_cells(GridMap(reach.draw(generated)).problem(reach)) == list_room_cells(
        generated
    )


def test_map_parser_accepts_bom_crlf_and_indentation(reach, scratch):
    windows_text = "\ufeff% mine\r\n\r\n" + "".join(f"  {row} \t\r\n" for row in MAP.splitlines())
    assert reach.problem(scratch("Plan.MAP", windows_text + "\r\n")) == GridMap(MAP).problem(reach)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("####\n#.G#\n###\n", "m.map:3: the map is ragged"),
        ("% two parts\n#####\n#>#G#\n#####\n", "m.map:3: column 4: .* unreachable"),
        ("#>?G#", "m.map:1: column 3: '\\?' means nothing"),
        (">G<", "second agent"),
        ("", "no floor"),
        (">D.", "mark one doorway G"),
        ("." * 300_000, "more than 250,000 cells"),
    ],
    ids=range(7),
)
def test_invalid_map_reports_its_position(reach, scratch, text, message):
    with pytest.raises(rrl.RrlError, match=message):
        reach.problem(scratch("m.map", text))


def test_map_requires_a_compatible_domain(blocks_on, scratch):
    with pytest.raises(rrl.RrlError, match="needs a grid domain"):
        blocks_on.problem(scratch("m.map", MAP))
    with pytest.raises(rrl.RrlError, match="needs an item"):
        rrl.load("grid/cleaning").problem("m.map")
