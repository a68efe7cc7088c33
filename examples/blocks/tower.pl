% For blocks/on: a tower of three, whose bottom block is to go on its top one.
block(a). block(b). block(c).
on(a, b). on(b, c). on(c, floor).
goal_on(c, a).
