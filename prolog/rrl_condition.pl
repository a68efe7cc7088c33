:- module(rrl_condition,
          [ goal_fact/1,                % ?Fact
            check_goal_fact/3,          % +Domain, +Location, +Fact
            goal_conditions_hold/1,     % +Domain
            goal_condition_tests/2,     % +Domain, -Tests
            formula_tests/3,            % +Domain, +Formula, -Tests
            compile_tests/4             % +Tests, +Domain, ?Variables, -Goal
          ]).
:- use_module(rrl_errors).

/** <module> Goal facts: the part of the goal that a problem defines

Four facts need no declaration. goal_reward(Number) and discount(Number) override the domain's in
the objective. initial_choice(Outcomes) is described in rrl/worlds/initial_states.py.
goal_condition(Tests) is a list of tests that must hold besides the wanted/1 facts. They run in
order:

  | holds(Fact)       | Fact, of a declared predicate, is true |
  | same(X, Y)        | X and Y unify |
  | among(X, Objects) | X is a member of Objects |
  | not(Tests)        | the conjunction of Tests fails |
  | or(Alternatives)  | one of these lists of tests succeeds; commits to its first answer |

A problem is ground, so variables are encoded as v(0), v(1) and so on.
*/

%!  goal_fact(?Fact) is nondet.
%
%   Fact is a goal_reward/1, discount/1, goal_condition/1 or initial_choice/1 term.

goal_fact(goal_reward(_)).
goal_fact(discount(_)).
goal_fact(goal_condition(_)).
goal_fact(initial_choice(_)).

%!  check_goal_fact(+Domain, +Location, +Fact) is det.
%
%   Throw rrl_error/1 unless Fact is valid. A problem is untrusted data, so its condition may call
%   only the domain's declared predicates.

check_goal_fact(_, Location, goal_reward(Reward)) :-
    call_or_throw(number(Reward), Location, '~q is not a valid goal_reward', [Reward]).
check_goal_fact(_, Location, discount(Discount)) :-
    call_or_throw(( number(Discount), Discount > 0, Discount =< 1 ), Location,
                  'discount must be above 0 and at most 1, not ~q', [Discount]).
check_goal_fact(Domain, Location, goal_condition(Tests)) :-
    call_or_throw(Domain:'$feature'(default_goal), Location,
                  'goal_condition/1 needs a domain whose goal is given by wanted/1', []),
    call_or_throw(compile_tests(Tests, Domain, _, _), Location,
                  'goal_condition/1 takes a list of holds/1 of a declared predicate, \c
                   same/2, among/2, not/1 and or/1', []),
    call_or_throw(\+ has_expression(Domain, Tests), Location,
                  'goal_condition/1 takes objects and numbers, not arithmetic expressions', []).
check_goal_fact(Domain, Location, initial_choice(Outcomes)) :-
    call_or_throw(( foldl(add_probability(Domain), Outcomes, 0, Total), Total =< 1.000001 ),
                  Location, 'initial_choice/1 takes a list of outcome(Probability, Facts), with \c
                             declared facts, and probabilities that sum to at most 1', []).

% A derived predicate may evaluate its arguments, and nothing in a problem may be evaluated.
has_expression(Domain, Tests) :-
    sub_term(Test, Tests),
    (   Test = holds(Fact), Domain:'$declared'(Fact, _, Types)
    ->  nth1(Position, Types, Type), arg(Position, Fact, Operand)
    ;   ( Test = same(_, _) ; Test = among(_, _) ), arg(_, Test, Operand), Type = any
    ),
    (   Type == number
    ->  \+ number(Operand), Operand \= v(_)
    ;   sub_term(Subterm, Operand), compound(Subterm), Subterm \= [_|_],
        current_arithmetic_function(Subterm)
    ).

add_probability(Domain, outcome(Probability, Facts), Total0, Total) :-
    number(Probability), Probability >= 0, Probability =< 1,
    is_list(Facts),
    forall(member(Fact, Facts),
           ( Domain:'$declared'(Fact, Kind, _), memberchk(Kind, [fluent, static]) )),
    Total is Total0 + Probability.

%!  goal_conditions_hold(+Domain) is semidet.
%
%   Every goal_condition/1 of the current problem is true in the current state.

goal_conditions_hold(Domain) :-
    \+ Domain:'$goal_fact'(goal_condition(_)), !.
goal_conditions_hold(Domain) :-
    \+ ( goal_condition_tests(Domain, Tests),
         \+ ( compile_tests(Tests, Domain, _, Goal), Goal )
       ).

%!  goal_condition_tests(+Domain, -Tests) is nondet.
%
%   Tests is a goal_condition/1 of the current problem, with each filter moved to the first position
%   at which its variables are bound.

goal_condition_tests(Domain, Tests) :-
    rrl_state:cached_trie(Domain, problem, goal_tests, Trie,
                          rrl_condition:( Domain:'$goal_fact'(goal_condition(Original)),
                                          order_tests(Original, Ordered),
                                          trie_update(Trie, Original, Ordered) )),
    trie_gen(Trie, _, Tests).

order_tests(Tests, Ordered) :-
    foldl(insert_test, Tests, [], Ordered).

insert_test(Original, Earlier, Tests) :-
    order_nested_tests(Original, Test),
    (   is_filter(Test, Earlier),
        append(Before, After, Earlier),
        forall(( has_variable(Test, Index), has_variable(Earlier, Index) ), binds(Before, Index))
    ->  append(Before, [Test|After], Tests)
    ;   append(Earlier, [Test], Tests)
    ).

order_nested_tests(not(Tests), not(Ordered)) :- !, order_tests(Tests, Ordered).
order_nested_tests(or(Lists), or(Ordered)) :- !, maplist(order_tests, Lists, Ordered).
order_nested_tests(Test, Test).

is_filter(not(_), _).
is_filter(or(_), _).
is_filter(same(_, _), _).
is_filter(among(v(Index), _), Earlier) :- binds(Earlier, Index).

binds(Tests, Index) :-
    member(Test, Tests),
    ( Test = among(v(Index), _) ; Test = holds(_), has_variable(Test, Index) ), !.

has_variable(Term, Index) :-
    sub_term(v(Index), Term).

%!  formula_tests(+Domain, +Formula, -Tests) is semidet.
%
%   Tests encodes Formula, an answer of wanted/1 that combines declared facts with not/1, \+/1, ,/2
%   and ;/2. Fails for a single fact, and for anything else.

formula_tests(Domain, Formula, Tests) :-
    nonvar(Formula),
    \+ Domain:'$declared'(Formula, _, _),
    copy_term(Formula, Encoded),
    numbervars(Encoded, 0, _, [functor_name(v)]),
    phrase(encode_formula(Encoded), Tests),
    compile_tests(Tests, Domain, _, _).

encode_formula((First, Second)) --> !, encode_formula(First), encode_formula(Second).
encode_formula((First ; Second)) --> !,
    { phrase(encode_formula(First), Left), phrase(encode_formula(Second), Right) },
    [or([Left, Right])].
encode_formula(Negation) -->
    { memberchk(Negation, [not(Formula), \+ Formula]) }, !,
    { phrase(encode_formula(Formula), Tests) },
    [not(Tests)].
encode_formula(Fact) --> [holds(Fact)].

%!  compile_tests(+Tests, +Domain, ?Variables, -Goal) is semidet.
%
%   Goal runs Tests. Variables is an open list of Index-Variable pairs.

compile_tests([], _, _, true).
compile_tests([Test|Tests], Domain, Variables, (Goal, Goals)) :-
    compile_test(Test, Domain, Variables, Goal), !,
    compile_tests(Tests, Domain, Variables, Goals).

compile_test(holds(Fact), Domain, Variables, Domain:Goal) :-
    Fact =.. [Name|Arguments],
    maplist(decode_argument(Variables), Arguments, Values),
    Goal =.. [Name|Values],
    Domain:'$declared'(Goal, Kind, _),
    Kind \== action.
compile_test(same(First, Second), _, Variables, X = Y) :-
    maplist(decode_argument(Variables), [First, Second], [X, Y]).
compile_test(among(Encoded, Objects), _, Variables, member(X, Objects)) :-
    is_list(Objects),
    decode_argument(Variables, Encoded, X).
compile_test(not(Tests), Domain, Variables, \+ Goal) :-
    compile_tests(Tests, Domain, Variables, Goal).
compile_test(or([]), _, _, fail).
compile_test(or([Tests|Alternatives]), Domain, Variables, ( First -> true ; Rest )) :-
    compile_tests(Tests, Domain, Variables, First),
    compile_test(or(Alternatives), Domain, Variables, Rest).

decode_argument(Variables, Encoded, Value) :-
    ( Encoded = v(Index) -> memberchk(Index-Value, Variables) ; Value = Encoded ).
