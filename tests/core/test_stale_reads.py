"""AWS's reads lag behind its writes."""

from tests.support.manifests import function, queue, role


def test_an_edit_that_is_undone_before_reads_show_it_is_still_undone_in_aws(world):
    key = world.apply(queue())
    world.writes()
    heal = world.amend("GetQueueAttributes", lambda reply: reply["Attributes"].update(DelaySeconds="0"))
    for document in (queue(delaySeconds="5"), queue()):
        world.push(document)
        world.run(5)
        assert world.state(key) == "Waiting: Propagating"
    heal()
    world.run()
    assert [each.params["Attributes"] for each in world.take_writes()] == [{"DelaySeconds": d} for d in "50"]
    world.assert_settled(key)


def test_a_stale_not_found_does_not_make_us_forget_which_fields_are_ours(world):
    key = world.apply(role(description="ours"))
    world.fail("GetRole", "NoSuchEntity", status=404, times=1)
    world.apply(role())
    assert not world.aws("iam").get_role(RoleName="app")["Role"].get("Description")
    world.assert_settled(key)


def test_a_stale_not_found_does_not_make_us_publish_again(ministack_world):
    world = ministack_world
    key = world.apply(function(publish=True))
    world.writes()
    world.fail("GetFunction", "ResourceNotFoundException", status=404, times=1)
    world.hint(key)
    world.run()
    assert world.writes() == ["CreateFunction"]
    world.assert_settled(key)


def test_a_change_that_reads_show_only_after_the_second_look_is_found_by_the_sweep(world):
    key = world.apply(queue(delaySeconds="1"))
    heal = world.amend("GetQueueAttributes", lambda reply: reply["Attributes"].update(DelaySeconds="1"))
    world.aws("sqs").set_queue_attributes(QueueUrl=world.status(key)["queueURL"], Attributes={"DelaySeconds": "9"})
    world.run()
    heal()
    assert (world.writes(), world.loops) == (["CreateQueue"], {})
    world.live(2)
    assert world.writes() == ["SetQueueAttributes"]
