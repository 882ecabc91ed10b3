"""Showing what forgetting a person will do, and asking first."""

from topology_recovery.cli.asking import confirm
from topology_recovery.operations.forget import ForgetPlan, plan_forget
from topology_recovery.study import Study
from topology_recovery.wording import command, counted, some


def forget(study: Study, name: str, yes: bool, in_advance: bool = False) -> None:
    with plan_forget(study, name, in_advance) as plan:
        if not plan:
            print("This person has been forgotten already.")
            return
        if plan.has_traces:
            _print_plan(plan)
        else:
            print("The study holds nothing of this name. This will keep it out of later runs.")
        confirm("Forget this person? It cannot be undone.", yes)
        plan.carry_out()
    print(f"Done. To bring the study up to date, run `{command('run', study.folder)}`.")


def _print_plan(plan: ForgetPlan) -> None:
    steps = []
    if plan.rows or plan.releases:
        steps += [
            f"delete their {counted(len(plan.posts), 'post')}, with embeddings, scores and "
            f"ratings: {counted(plan.rows, 'row')} in all",
            "drop their texts from every kept projection, moving nobody else",
            f"delete the {counted(plan.count_classifiers(), 'classifier')} in MLflow, "
            "and the experiments' stored results",
        ]
    if plan.releases:
        names = some((release.name for release in plan.releases), None)
        steps.append(f"withdraw the releases that hold them, and delete their tables: {names}")
    if plan.mentions:
        steps.append(f"take their pseudonym out of {counted(plan.mentions, 'post')}")
    if plan.notes:
        steps.append(f"delete {counted(plan.notes, 'explorer note')} on them")
    if plan.runs:
        steps.append(f"delete {counted(plan.runs, 'Dagster run')} with their name")
    steps.append("keep them out of later runs, by a keyed hash in forgotten.txt")
    print("This will:", *steps, sep="\n  - ")
    print("Frozen topics, types and stages are means over many people, and stay until `refit`.")
    print(
        "Yours to clean: raw/, any file of variables, the lists of names, study.toml, backups, "
        "exports, trained heads, and copies already shared."
    )
    for path in plan.own_databases():
        print(f"{path} holds them too, and is no file of a release. Delete it, or take them out.")
    if plan.is_named_in_raw:
        print("A path in raw/ holds their name. Remove it, or the next run stores that path again.")
