"""A run's model in MLflow's terms. MLflow copies this file and runs it, so nothing is pickled."""

from typing import Any, cast

import numpy as np
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel
from mlflow.types.type_hints import TypeFromExample


class RunModel(PythonModel):
    """A sequence network takes `signal` and `fs`, and gives a row for each beat that it finds.
    Any other model takes a cache's arrays by name, and gives each class's probability."""

    def load_context(self, context: Any) -> None:
        from ecgflow.models.classifiers import load_classifier

        self.classifier = load_classifier(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: TypeFromExample, params: dict[str, Any] | None = None
    ) -> Any:
        import pandas as pd

        spec = self.classifier.spec
        given = cast("dict[str, Any]", model_input)
        if spec.reads_sequences:
            from ecgflow.data.readers import open_array
            from ecgflow.holter.timeline import Timeline
            from ecgflow.learning.labelling import label_recording

            recording = open_array(given["signal"], float(np.asarray(given["fs"]).item()))
            labelled = label_recording(self.classifier, recording)
            beats = pd.DataFrame({"sample": labelled.samples, **labelled.called})
            if labelled.rhythm is not None:
                beats["rhythm"] = Timeline.of_recording(recording, labelled).beats["rhythm"]
            return beats.rename(columns={"predicted": "label"})
        arrays = {name: np.asarray(given[name], np.float32) for name in spec.shapes}
        return pd.DataFrame(self.classifier.predict_proba(arrays), columns=spec.classes)


set_model(RunModel())
