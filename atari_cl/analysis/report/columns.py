"""The metrics of a report, in groups: each one's column in the CSV files, and its title."""

from atari_cl.records.evaluations import WITH_IDENTITY, WITHOUT_IDENTITY

FINAL = {
    "acc": "ACC",
    "nar": "NAR",
    "nar_above_random": "NAR above random",
    "mean_score": "Mean raw score",
    "human_mean": "Human-normalised mean",
    "human_median": "Human-normalised median",
    "human_iqm": "Human-normalised IQM",
}
IDENTITY = {
    "acc_with_identity": "ACC with identity",
    "acc_without_identity": "ACC without identity",
    "last_accuracy": "Last accuracy on all classes",
    "average_incremental_accuracy": "Average incremental accuracy",
    "af_with_identity": "AF with identity",
    "af_without_identity": "AF without identity",
}
BALANCE = {"plasticity": "Plasticity", "stability": "Stability"}
TRANSFER = {
    "forgetting": "Forgetting",
    "bwt": "BWT",
    "fwt_untrained": "FWT against untrained",
    "fwt_scratch": "FWT against scratch",
    "af": "AF",
}
_STEPS = {
    "environment_steps": "Environment steps",
    "training_steps": "Training steps",
    "extra_steps": "Extra steps",
    "evaluation_steps": "Evaluation steps",
}
_EPOCHS = {
    "epochs": "Epochs",
    "extra_epochs": "Extra epochs",
    "importance_passes": "Importance passes",
    "images_scored": "Images scored",
}
_RESOURCES = {
    "minutes": "Minutes",
    "peak_megabytes": "Peak memory, MB",
    "stored_megabytes": "Stored, MB",
    "parameters": "Parameters",
}
COST = _STEPS | _EPOCHS | _RESOURCES
SIZE = {
    "test_parameters": "Test parameters",
    "training_parameters": "Training parameters",
    "iteration_time": "Iteration time",
}
TITLES = FINAL | IDENTITY | BALANCE | TRANSFER | COST | SIZE
WITHOUT_INTERVAL = COST | SIZE
VIEW_TITLES = {WITH_IDENTITY: "with task identity", WITHOUT_IDENTITY: "without task identity"}

_ONLY_IMAGES = {"acc", *IDENTITY, *_EPOCHS, "iteration_time"}
_ONLY_GAMES = {*FINAL, *BALANCE, *_STEPS} - _ONLY_IMAGES
OF_GAMES = [metric for metric in TITLES if metric not in _ONLY_IMAGES]
OF_IMAGES = [metric for metric in TITLES if metric not in _ONLY_GAMES]
