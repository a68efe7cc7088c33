:- include('_world').

effect(move(X, Y), [del(on(X, Z)), add(on(X, Y))]) :- on(X, Z).
