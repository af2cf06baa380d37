def test_a_study_stores_the_points_that_a_fixed_width_deck_was_given(project):
    project.write("case/results.csv.in", "y\n{{a:8.2f}}\n")
    project.study(
        '[levels.high]\nruns = 4\ncommand = ["cp", "results.csv.in", "results.csv"]\n'
        'template = "case"\nresults = "results.csv"\n'
    )
    project.run()
    table = project.runs("ok")
    assert table.a.tolist() == table.y.tolist() == table.a.round(2).tolist() and len(table) == 4
