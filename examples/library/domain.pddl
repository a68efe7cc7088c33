; A librarian carries books back to their shelves, one at a time.
(define (domain library)
  (:requirements :strips :typing :negative-preconditions)
  (:types book place)
  (:predicates (librarian-at ?place - place)
               (lies-at ?book - book ?place - place)
               (carrying ?book - book)
               (hands-free))

  (:action walk
    :parameters (?from ?to - place)
    :precondition (and (librarian-at ?from) (not (librarian-at ?to)))
    :effect (and (not (librarian-at ?from)) (librarian-at ?to)))

  (:action pick-up
    :parameters (?book - book ?place - place)
    :precondition (and (librarian-at ?place) (lies-at ?book ?place) (hands-free))
    :effect (and (carrying ?book) (not (lies-at ?book ?place)) (not (hands-free))))

  (:action put-down
    :parameters (?book - book ?place - place)
    :precondition (and (librarian-at ?place) (carrying ?book))
    :effect (and (lies-at ?book ?place) (hands-free) (not (carrying ?book)))))
