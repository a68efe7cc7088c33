:- module(rrl_audit,
          [ audit_domain/1,             % +Domain
            domain_warning/2,           % +Domain, -Message
            legal_action_groups/3       % +Domain, +Limit, -Groups
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_analysis).
:- use_module(rrl_condition).
:- use_module(rrl_declarations).
:- use_module(rrl_dynamics).
:- use_module(rrl_relations).

/** <module> The checks of `rrl check` that are too slow for every step or every load
*/

%!  audit_domain(+Domain) is det.
%
%   Call each derived predicate as a learner would, type-check the answers of wanted/1, and validate
%   goal_reward/1. Throws rrl_error/1.

audit_domain(Domain) :-
    check_all(( declared(Domain, Head, derived, _) ; member(Head, [wanted(_), goal_reward(_)]) ),
              audit_predicate(Head, Domain)).

audit_predicate(goal_reward(_), Domain) :- !,
    ignore(domain_parameter(Domain, goal_reward, _)).
audit_predicate(wanted(_), Domain) :- !,
    call_with_context(Domain:wanted(_), findall(Fact, Domain:wanted(Fact), Facts)),
    forall(member(Fact, Facts), check_wanted(Domain, Fact)).
audit_predicate(Relation, Domain) :-
    relation_goal(Domain, Relation, Goal),
    call_with_context(Domain:Relation, forall(limit(10000, Goal), true)).

check_wanted(Domain, Formula) :-
    formula_tests(Domain, Formula, _), !.
check_wanted(Domain, Fact) :-
    ( nonvar(Fact), declared_relation(Domain, Fact, Kind, _) -> true ; Kind = fluent ),
    check_fact(Domain, rule(Domain:wanted(Fact)), Kind, Fact, _).

%!  domain_warning(+Domain, -Message) is nondet.
%
%   Message reports a predicate that no other predicate references, which is often a misspelling.
%   Included files and modules are exempt: they are libraries. Or it reports a singleton variable.

domain_warning(Domain, Message) :-
    Domain:'$singleton'(Location, Name, _, _, _),
    format_message(Location, 'the variable ~w is a singleton; correct its name, or write _~w',
                   [Name, Name], Message).
domain_warning(Domain, Message) :-
    aggregate_all(set(Name), referenced_name(Domain, Name), Used),
    Domain:'$source'(File, _),
    aggregate_all(set(Line-Name/Arity),
                  ( user_clause(Domain, Head, _, Ref), nth_clause(_, 1, Ref),
                    \+ reserved(Head), \+ declared(Domain, Head, _, _),
                    functor(Head, Name, Arity), \+ ord_memberchk(Name, Used),
                    clause_location(Ref, File:Line)
                  ),
                  Sorted),
    member(Line-Predicate, Sorted),
    format_message(File:Line, '~q is defined but is never referenced', [Predicate], Message).

referenced_name(Domain, Name) :-
    user_clause(Domain, Head, Body, _),
    ( Part = Body ; compound(Head), arg(_, Head, Part) ),
    sub_term(Term, Part),
    ( atom(Term) -> Name = Term ; compound(Term), compound_name_arity(Term, Name, _) ),
    \+ functor(Head, Name, _).

%!  legal_action_groups(+Domain, +Limit, -Groups) is det.
%
%   Groups has a list of at most Limit type-checked legal actions for each action schema, so the
%   cost is bounded in a large problem.

legal_action_groups(Domain, Limit, Groups) :-
    findall(Actions,
            ( ( true ; declared(Domain, Action, action, _) ),
              relation_goal(Domain, legal(Action), Goal),
              call_with_context(Domain:legal(_), findall(Action, limit(Limit, Goal), Actions))
            ),
            [Unconstrained|Groups]),
    forall(( member(Group, [Unconstrained|Groups]), member(Action, Group) ),
           check_fact(Domain, rule(Domain:legal(Action)), action, Action, _)).
