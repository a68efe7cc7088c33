:- module(rrl_boostsrl,
          [ translate_boostsrl_goal/2   % +Goal, -Standard
          ]).

/** <module> The dialect of BoostSRL's background rules

Rules are read with this module's operators.
*/

:- op(950, xfy, ^), op(950, xfy, &), op(700, xfx, <=).

%!  translate_boostsrl_goal(+Goal, -Standard) is det.
%
%   Standard is Goal in standard Prolog. `^` and `&` are conjunctions, all/3 is findall/3 without
%   duplicates, and length/1 is an arithmetic function.

translate_boostsrl_goal(Goal, Standard) :-
    (   nonvar(Goal), rewrite_goal(Goal, Rewritten)
    ->  Standard = Rewritten
    ;   Standard = Goal
    ).

rewrite_goal(Goal, Standard) :-
    Goal =.. [Name|Arguments],
    memberchk(Name-Functor, [(^)-(','), (&)-(','), (',')-(','), (;)-(;), (->)-(->), (\+)-(\+),
                             not-(\+)]),
    maplist(translate_boostsrl_goal, Arguments, Translated),
    Standard =.. [Functor|Translated].
rewrite_goal(findall(Template, Goal, List), findall(Template, Standard, List)) :-
    translate_boostsrl_goal(Goal, Standard).
rewrite_goal(all(Template, Goal, Set),
             (findall(Template, Standard, List), list_to_set(List, Set))) :-
    translate_boostsrl_goal(Goal, Standard).
rewrite_goal(Length is Expression, length(List, Length)) :-
    nonvar(Expression), Expression = length(List).
rewrite_goal(Left <= Right, Left =< Right).
