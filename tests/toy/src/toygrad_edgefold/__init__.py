"""toygrad's plugin, written against edgefold's public interface alone."""

import numpy as np
import toygrad

import edgefold as ef


class ToyBackend(ef.Backend):
    name = "toygrad"
    array_types = (toygrad.Tensor,)

    def describe(self, array, argument):
        return array.shape, array.data.dtype.name

    def export(self, array):
        return ef.asarray(array.data)

    def adopt(self, array, like=None):
        return toygrad.Tensor(np.asarray(memoryview(array)))

    def apply(self, call, inputs):
        if not toygrad.is_recording():
            return call.evaluate(inputs)
        with toygrad.using(None):
            outputs = call.forward(inputs)
        # Fresh Tensors, since a Function may return one of its inputs.
        results = [toygrad.Tensor(y.data) for y in outputs[: call.num_results]]
        wanted = [x.data.dtype.kind == "f" for x in inputs]
        primals = zip([*inputs, *outputs], call.saves(wanted))
        saved = [x if keep else None for x, keep in primals]
        toygrad.record(
            inputs, results, lambda *heads: call.backward(saved, heads, wanted)
        )
        return results

    def is_writable(self, array):
        return array.data.flags.behaved and array.data.dtype.isnative

    def overwrite(self, call, inputs, out):
        if toygrad.is_recording():
            raise ValueError("out cannot be used while a gradient is being recorded")
        call.evaluate_into(inputs, out)


backend = ToyBackend()
