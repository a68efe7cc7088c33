from benchmarks.soak import check_threads


def test_four_threads_give_correct_results():
    assert check_threads(100) == {
        "threads answer correctly": True,
        "parallel results equal serial results": True,
    }
