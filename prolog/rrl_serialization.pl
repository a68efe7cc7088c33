:- module(rrl_serialization,
          [ ground_rows_text/2          % +Rows, -Text
          ]).

/** <module> Cached serialization of replies that contain only ground terms

Writing a term costs several times as much as a trie lookup, and the same facts and actions
recur from step to step.
*/

:- dynamic text_cache/1.
:- initialization(( trie_new(Trie), assertz(text_cache(Trie)) )).

max_cached_texts(200_000).    % further terms are not cached

%!  ground_rows_text(+Rows, -Text) is det.
%
%   Text is Rows in the reply format of rrl_server.pl.

ground_rows_text(Rows, Text) :-
    text_cache(Trie),
    serialize_rows(Rows, Trie, Parts),
    atomics_to_string(Parts, Text).

serialize_rows([], _, []).
serialize_rows([Row|Rows], Trie, Parts) :-
    serialize_row(Row, Trie, Parts, Rest),
    serialize_rows(Rows, Trie, Rest).

serialize_row([], _, ['\n'|Parts], Parts).
serialize_row([Term|Terms], Trie, [Text|Parts], Rest) :-
    (   number(Term)
    ->  Text = Term, Parts = ['\t'|Tail]
    ;   trie_lookup(Trie, Term, Text)
    ->  Parts = Tail
    ;   serialize_term(Trie, Term, Text), Parts = Tail
    ),
    serialize_row(Terms, Trie, Tail, Rest).

serialize_term(Trie, Term, Text) :-
    format(atom(Text), '~k\t', [Term]),
    trie_property(Trie, value_count(Count)),
    max_cached_texts(MaxCount),
    ( Count < MaxCount -> trie_insert(Trie, Term, Text) ; true ).
