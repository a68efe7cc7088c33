(define (problem small-4)
  (:domain library)
  (:objects book1 book2 book3 book4 - book
            desk shelf1 shelf2 shelf3 - place)
  (:init (librarian-at desk) (hands-free)
         (lies-at book1 desk) (lies-at book2 shelf2) (lies-at book3 desk) (lies-at book4 shelf2))
  (:goal (and (lies-at book1 shelf2) (lies-at book2 shelf1) (lies-at book3 shelf1)
              (lies-at book4 shelf2))))
