:- module(rrl_dynamics,
          [ legal_actions/2,            % +Domain, -Actions
            is_legal/2,                 % +Domain, +Action
            episode_status/2,           % +Domain, -Status
            has_legal_action/1,         % +Domain
            action_effect/3,            % +Domain, +Action, -Changes
            has_few_outcomes/1,         % +Changes
            sample_outcome/6,           % +Domain, +Action, +Changes, +Seed0, -Seed, -Outcome
            enumerate_outcome/5,        % +Domain, +Action, +Changes, -Probability, -Outcome
            apply_outcome/4,            % +Domain, +Outcome, -Reward, -Status
            domain_parameter/3          % +Domain, +Name, -Value
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_declarations).
:- use_module(rrl_state).
:- set_prolog_flag(optimise, true).

/** <module> The transition function: legal actions, effects, rewards and termination

An Outcome is outcome(Removed, Added, Reward): the net change to the current state.
*/

%!  legal_actions(+Domain, -Actions) is det.
%
%   Actions is the ordered set of the legal actions in the current state.

legal_actions(Domain, Actions) :-
    call_with_context(Domain:legal(_), findall(Action, Domain:legal(Action), Unsorted)),
    sort(Unsorted, Actions),
    (   ground(Actions)
    ->  true
    ;   forall(member(Action, Actions),
               check_fact(Domain, rule(Domain:legal(Action)), action, Action, _))
    ).

%!  is_legal(+Domain, +Action) is semidet.
%
%   The ground Action is legal in the current state.

is_legal(Domain, Action) :-
    (   Domain:'$feature'(mode_independent(legal(_)))
    ->  call_with_context(Domain:legal(_), Domain:legal(Action))
    ;   call_with_context(Domain:legal(_), ( Domain:legal(Candidate), Candidate == Action ))
    ).

%!  has_legal_action(+Domain) is semidet.
%
%   At least one action is legal in the current state.

has_legal_action(Domain) :-
    call_with_context(Domain:legal(_), Domain:legal(_)).

%!  episode_status(+Domain, -Status) is det.
%
%   Status is goal, failed or running. The caller must check for a state with no legal action.

episode_status(Domain, Status) :-
    (   call_with_context(Domain:goal, Domain:goal)
    ->  Status = goal
    ;   Domain:'$feature'(failed/0),
        call_with_context(Domain:failed, Domain:failed)
    ->  Status = failed
    ;   Status = running
    ).

%!  domain_parameter(+Domain, +Name, -Value) is semidet.
%
%   Value is the domain's validated discount, horizon or goal_reward. Fails if it defines none.

domain_parameter(Domain, Name, Value) :-
    Head =.. [Name, Expr],
    call_with_context(Domain:Head, Domain:Head),
    (   ground(Expr),
        eval_number(Expr, Value),
        valid_parameter(Name, Value)
    ->  true
    ;   throw_error(rule(Domain:Head), '~q is not a valid ~w', [Expr, Name])
    ).

valid_parameter(goal_reward, _).
valid_parameter(discount, Value) :- Value > 0, Value =< 1.
valid_parameter(horizon, Value) :- integer(Value), Value > 0.

%!  action_effect(+Domain, +Action, -Changes) is det.
%
%   Changes is the effect of Action in the current state. The answers of effect/3 are combined into
%   a single one_of/1 change.

action_effect(Domain, Action, Changes) :-
    check_fact(Domain, rule(Domain:legal(Action)), action, Action, _),
    (   call_with_context(Domain:effect(Action, _), first_effect(Domain, Action, First))
    ->  Changes = First
    ;   call_with_context(Domain:effect(Action, _, _),
                          findall(P-Branch, ( Domain:effect(Action, Expr, Branch), P is Expr ),
                                  Branches)),
        Branches \== []
    ->  pairs_keys(Branches, Probabilities),
        sum_list(Probabilities, Total),
        (   abs(Total - 1) =< 1.0e-6
        ->  findall(Scaled-Branch, ( member(P-Branch, Branches), Scaled is P / Total ), Choices),
            Changes = [one_of(Choices)]
        ;   throw_effect_error(Domain, Action, 'the probabilities sum to ~6g, not 1', [Total])
        )
    ;   throw_effect_error(Domain, Action, 'it is legal, but no effect clause succeeds', [])
    ).

% If effect/2 has several answers, the first must not depend on the update history.
first_effect(Domain, Action, Changes) :-
    (   Domain:'$feature'(order_sensitive)
    ->  true
    ;   catch(call_nth(Domain:effect(Action, _), 2), error(_, _), true)
    ->  sort_fluents(Domain)
    ;   true
    ),
    Domain:effect(Action, Changes).

throw_effect_error(Domain, Action, Format, Arguments) :-
    (   predicate_location(Domain:effect(Action, _), Location), Location \== none
    ->  true
    ;   predicate_location(Domain:effect(Action, _, _), Location)
    ),
    atom_concat('in the effect of ~q, ', Format, FullFormat),
    throw_error(Location, FullFormat, [Action|Arguments]).

%!  has_few_outcomes(+Changes) is semidet.
%
%   Changes has at most 3 stochastic terms, so enumerating outcomes costs about as much as sampling.

has_few_outcomes(Changes) :-
    \+ call_nth(( sub_term(Subterm, Changes), compound(Subterm),
                  ( Subterm = chance(_, _) ; Subterm = one_of(_) )
                ), 4).

%!  sample_outcome(+Domain, +Action, +Changes, +Seed0, -Seed, -Outcome) is det.
%
%   Sample an Outcome of Changes. Seeds are the states of a Lehmer generator, from 1 to 2^31 - 2:
%   reseeding Prolog's generator for each step would cost more than the step. Seed0 = 0 requires
%   Changes to be deterministic.

sample_outcome(Domain, Action, Changes, Seed0, Seed, Outcome) :-
    resolve_chances(Changes, Domain, Action, seed(Seed0), seed(Seed), Flat, []), !,
    net_outcome(Flat, Domain, Action, Outcome).

%!  enumerate_outcome(+Domain, +Action, +Changes, -Probability, -Outcome) is multi.
%
%   Enumerate each Outcome of Changes that has a positive Probability. Equal outcomes are not
%   merged.

enumerate_outcome(Domain, Action, Changes, Probability, Outcome) :-
    resolve_chances(Changes, Domain, Action, weight(1), weight(Probability), Flat, []),
    net_outcome(Flat, Domain, Action, Outcome).

% Flatten Changes to a difference list of deterministic changes. With Mode0 = seed(Seed), sample
% each branch; with weight(Probability), enumerate the branches on backtracking.
resolve_chances(Changes, Domain, Action, _, _, _, _) :-
    var(Changes), !,
    throw_effect_error(Domain, Action, 'the changes are unbound', []).
resolve_chances([], _, _, Mode, Mode, Flat, Flat) :- !.
resolve_chances([Change|Changes], Domain, Action, Mode0, Mode, Flat0, Flat) :-
    nonvar(Change), !,
    (   chance_branches(Change, Unchecked)
    ->  (   Mode0 == seed(0)
        ->  throw_effect_error(Domain, Action,
                               'chance/2 must be written in the domain\'s own files', [])
        ;   true
        ),
        check_branches(Unchecked, Domain, Action, 1, Branches),
        select_branch(Mode0, Branches, Mode1, Branch),
        resolve_chances(Branch, Domain, Action, Mode1, Mode2, Flat0, Flat1)
    ;   Mode2 = Mode0,
        Flat0 = [Change|Flat1]
    ),
    resolve_chances(Changes, Domain, Action, Mode2, Mode, Flat1, Flat).
resolve_chances(Other, Domain, Action, _, _, _, _) :-
    throw_effect_error(Domain, Action, '~q is not a list of changes', [Other]).

chance_branches(chance(P, Changes), [P-Changes]).
chance_branches(one_of(Branches), Branches).

check_branches([], _, _, Remaining, Branches) :- !,
    ( Remaining > 1.0e-9 -> Branches = [Remaining-[]] ; Branches = [] ).
check_branches([Expr-Changes|Rest], Domain, Action, Remaining, [P-Changes|Branches]) :-
    ground(Expr),
    eval_number(Expr, P),
    P >= 0, P =< Remaining + 1.0e-6, !,
    Remaining1 is Remaining - P,
    check_branches(Rest, Domain, Action, Remaining1, Branches).
check_branches(Branches, Domain, Action, _, _) :-
    throw_effect_error(Domain, Action, 'probabilities must lie from 0 to 1 and sum to at most 1, \c
                                        unlike ~q', [Branches]).

select_branch(seed(Seed0), Branches, seed(Seed), Branch) :-
    Seed is Seed0 * 48271 mod 2147483647,
    Uniform is Seed / 2147483647.0,
    branch_at(Branches, Uniform, Branch).
select_branch(weight(Weight0), Branches, weight(Weight), Branch) :-
    member(P-Branch, Branches),
    P > 0,
    Weight is Weight0 * P.

branch_at([P-Changes|Rest], Uniform, Branch) :-
    (   ( Uniform < P ; Rest == [] )
    ->  Branch = Changes
    ;   Remaining is Uniform - P,
        branch_at(Rest, Remaining, Branch)
    ).

net_outcome(Flat, Domain, Action, outcome(Removed, Added, Reward)) :-
    collect_changes(Flat, Domain, Action, Deletes, Adds, 0, Reward),
    sort(Deletes, DeleteSet),
    sort(Adds, AddSet),
    ord_subtract(DeleteSet, AddSet, Removed),
    exclude_true_facts(AddSet, Domain, Added).

collect_changes([], _, _, [], [], Reward, Reward).
collect_changes([Change|Changes], Domain, Action, Deletes0, Adds0, Reward0, Reward) :-
    (   Change = add(Expr)
    ->  check_fact(Domain, rule(Domain:effect(Action, _)), fluent, Expr, Fact),
        Adds0 = [Fact|Adds], Deletes0 = Deletes, Reward1 = Reward0
    ;   Change = del(Pattern)
    ->  matching_fluents(Domain, Action, Pattern, Deletes0, Deletes),
        Adds0 = Adds, Reward1 = Reward0
    ;   Change = reward(Expr), ground(Expr), eval_number(Expr, Amount)
    ->  Reward1 is Reward0 + Amount, Adds0 = Adds, Deletes0 = Deletes
    ;   throw_effect_error(Domain, Action, '~q is not del(Fact), add(Fact), reward(Number) or \c
                                            chance(P, Changes)', [Change])
    ),
    collect_changes(Changes, Domain, Action, Deletes, Adds, Reward1, Reward).

matching_fluents(Domain, _, Pattern, Facts, Rest) :-
    ground(Pattern),
    Domain:'$type_check'(Pattern, fluent, Fact), !,
    ( Domain:Fact -> Facts = [Fact|Rest] ; Facts = Rest ).
matching_fluents(Domain, _, Pattern, Facts, Rest) :-
    nonvar(Pattern),
    declared(Domain, Pattern, fluent, Types), !,
    Pattern =.. [Name|Arguments],
    maplist(eval_argument, Types, Arguments, Values),
    Fact =.. [Name|Values],
    findall(Fact, Domain:Fact, Facts, Rest).
matching_fluents(Domain, Action, Pattern, _, _) :-
    throw_effect_error(Domain, Action, '~q is not a declared fluent', [Pattern]).

eval_argument(number, Argument, Value) :-
    ground(Argument),
    eval_number(Argument, Value), !.
eval_argument(_, Argument, Argument).

exclude_true_facts([], _, []).
exclude_true_facts([Fact|Facts], Domain, New) :-
    ( Domain:Fact -> New = Rest ; New = [Fact|Rest] ),
    exclude_true_facts(Facts, Domain, Rest).

%!  apply_outcome(+Domain, +Outcome, -Reward, -Status) is det.
%
%   Update the current state by Outcome. Reward includes the goal reward if Status is goal.

apply_outcome(Domain, outcome(Removed, Added, StepReward), Reward, Status) :-
    update_fluents(Domain, Removed, Added),
    episode_status(Domain, Status),
    (   Status \== goal
    ->  Reward = StepReward
    ;   ( Domain:'$goal_fact'(goal_reward(Bonus)) ; domain_parameter(Domain, goal_reward, Bonus) )
    ->  Reward is StepReward + Bonus
    ;   Reward is StepReward + 1
    ).
