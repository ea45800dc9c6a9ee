from gcs.diagnostics.ray_metrics import RayMetrics


def counted(stage, metric_name, *label_names):
    cluster = stage.cluster
    metrics = RayMetrics(
        stage.env, cluster.jobs, cluster.actor_table, cluster.group_table, cluster.tasks
    )
    [metric] = [each for each in metrics.collect() if each.name == metric_name]
    return {
        tuple(dict(labels)[name] for name in label_names): value
        for labels, value in metric.values.items()
        if value
    }


def actor_of(stage, class_name, wait=0):
    descriptor = {"python_function_descriptor": {"class_name": class_name}}
    return stage.actor(spec={"function_descriptor": descriptor}, wait=wait)


def test_an_actor_counts_once_whether_it_lives_has_died_or_is_forgotten(stage):
    stage.node(CPU=1)
    _, dead, forgotten = (actor_of(stage, "Model", wait=0.3) for _ in range(3))
    dead.go_out_of_scope()
    forgotten.kill()
    stage.run()
    expected = {("ALIVE", "Model"): 1, ("DEAD", "Model"): 2}
    assert counted(stage, "actors", "State", "Name") == expected


def test_rare_classes_share_one_label(stage):
    stage.node(CPU=1)
    for class_name in [*map(str, range(300)), "Common", "Common"]:
        actor_of(stage, class_name)
    stage.run()
    by_class = counted(stage, "actors", "Name")
    assert (len(by_class), by_class["Common",], by_class["(other)",]) == (257, 2, 45)


def test_groups_count_by_state(stage):
    stage.node(CPU=2)
    stage.group({"CPU": 1})
    stage.group({"GPU": 1})
    stage.group({"CPU": 1}).remove()
    stage.run()
    expected = {("CREATED",): 1, ("PENDING",): 1, ("REMOVED",): 1}
    assert counted(stage, "placement_groups", "State") == expected
