:- module(rrl_singletons,
          [ record_singletons/5,        % +Domain, +Module, +Location, +Clause, +Bindings
            check_singletons/1          % +Domain
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_analysis).

/** <module> Singleton variables in a domain's clauses

A singleton in the pattern of a del/1 is an error, because a misspelt variable would delete every
match. Any other is a warning. A name that begins with `_` is exempt.
*/

%!  record_singletons(+Domain, +Module, +Location, +Clause, +Bindings) is det.
%
%   Record each variable of Bindings that occurs at most once on every path through Clause.

record_singletons(Domain, Module, Location, Clause, Bindings) :-
    merge_branches(Clause, Merged),
    term_singletons(Merged, Singletons),
    forall(( member(Variable, Singletons), member(Name = Named, Bindings), Named == Variable,
             \+ sub_atom(Name, 0, _, _, '_')
           ),
           assertz(Domain:'$singleton'(Location, Name, Variable, Module, Clause))).

% In Merged, each disjunction has its variables once, and again those that one branch repeats.
merge_branches(Term, Merged) :-
    (   compound(Term), compound_name_arguments(Term, Name, [Left, Right]),
        memberchk(Name, [',', :-, ;, ->, *->, =>, -->])
    ->  merge_branches(Left, MergedLeft),
        merge_branches(Right, MergedRight),
        (   Name == (;)
        ->  term_variables(Term, Variables),
            maplist(repeated_variables, [MergedLeft, MergedRight], Repeated),
            Merged = Variables-Repeated
        ;   Merged = MergedLeft-MergedRight
        )
    ;   Merged = Term
    ).

repeated_variables(Term, Repeated) :-
    term_variables(Term, Variables),
    term_singletons(Term, Singletons),
    exclude(has_variable(Singletons), Variables, Repeated).

%!  check_singletons(+Domain) is det.
%
%   Throw rrl_error/1 if a recorded singleton is in the pattern of a del/1.

check_singletons(Domain) :-
    check_all(( Domain:'$singleton'(Location, Name, Variable, Module, Clause),
                once(reaches_delete(Domain, Module, Variable, Clause, 4))
              ),
              throw_error(Location, 'the singleton variable ~w makes del/1 remove every match; \c
                                     correct its name, or write _ to match any value', [Name])).

% Variable is in the pattern of a del/1 in Clause, or gets there through at most Depth unifications
% and calls. Each intermediate variable has no other use, which could bind it.
reaches_delete(Domain, _, Variable, Clause, _) :-
    sub_term(Change, Clause),
    nonvar(Change), Change = del(Pattern),
    contains_var(Variable, Pattern),
    \+ ( var(Pattern), Domain:'$declared'(Change, _, _) ).
reaches_delete(Domain, Module, Variable, (Head :- Body), Depth) :-
    succ(Remaining, Depth),
    body_goal(Module, Body, Context:Goal),
    compound(Goal), arg(Position, Goal, Argument), contains_var(Variable, Argument),
    (   Goal = (Left = Right)
    ->  ( Position == 1 -> Next = Right ; Next = Left ),
        NextModule = Module, NextClause = (Head :- Body)
    ;   most_general(Goal, Callee),
        user_predicate(Context, Callee, NextModule),
        clause(NextModule:Callee, CalleeBody),
        \+ Callee \= Goal,
        arg(Position, Callee, Next),
        NextClause = (Callee :- CalleeBody)
    ),
    var(Next), occurrences_of_var(Next, NextClause, 2),
    reaches_delete(Domain, NextModule, Next, NextClause, Remaining).
