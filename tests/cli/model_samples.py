"""Small models with the names and shapes of real ones, and what pruning must do to each."""


class Layout:
    """`shapes` is by tensor. `hidden` has each hidden weight's output axis and its companions."""

    def __init__(self):
        self.shapes, self.hidden = {}, {}

    def tensor(self, name, *shape):
        self.shapes[name] = shape
        return self

    def norm(self, name, width):
        return self.tensor(f"{name}.weight", width).tensor(f"{name}.bias", width)

    def batch_norm(self, name, width):
        self.tensor(f"{name}.running_mean", width).tensor(f"{name}.running_var", width)
        return self.norm(name, width)

    def fixed(self, name, *shape, axis=0, bias=False):
        """A module that must stay as it is."""
        self.tensor(f"{name}.weight", *shape)
        return self.tensor(f"{name}.bias", shape[axis]) if bias else self

    def layer(self, name, *shape, axis=0, bias=False, bn=None):
        self.fixed(name, *shape, axis=axis, bias=bias)
        companions = [f"{name}.bias"] if bias else []
        if bn:
            self.batch_norm(bn, shape[axis])
            companions += [f"{bn}.weight", f"{bn}.bias"]
        self.hidden[f"{name}.weight"] = (axis, *companions)
        return self


def gpt2(turned=True, bias=True):
    """Not turned, it is nanoGPT, which has the same names for plain linear layers."""
    model = Layout().fixed("transformer.wte", 50, 8).fixed("transformer.wpe", 8, 8)
    layers = {"attn.c_attn": (24, 8), "attn.c_proj": (8, 8)}
    layers |= {"mlp.c_fc": (32, 8), "mlp.c_proj": (8, 32)}
    for block in ("transformer.h.0", "transformer.h.1"):
        model.tensor(f"{block}.attn.bias", 1, 1, 8, 8).norm(f"{block}.ln_1", 8)
        for name, shape in layers.items():
            stored = shape[::-1] if turned else shape
            model.layer(f"{block}.{name}", *stored, axis=int(turned), bias=bias)
    return model


def llama():
    model = Layout().fixed("model.embed_tokens", 50, 8).fixed("lm_head", 50, 8)
    layers = {"self_attn.q_proj": (8, 8), "self_attn.k_proj": (4, 8), "self_attn.o_proj": (8, 8)}
    layers |= {"mlp.gate_proj": (20, 8), "mlp.up_proj": (20, 8), "mlp.down_proj": (8, 20)}
    for block in ("model.layers.0", "model.layers.1"):
        model.tensor(f"{block}.input_layernorm.weight", 8).fixed(f"{block}.self_attn.q_norm", 2, 4)
        for name, shape in layers.items():
            model.layer(f"{block}.{name}", *shape)
    return model


def bert():
    model = Layout().fixed("bert.embeddings.word_embeddings", 50, 8)
    layers = {"attention.self.query": (8, 8), "attention.output.dense": (8, 8)}
    for name, shape in (layers | {"intermediate.dense": (16, 8), "output.dense": (8, 16)}).items():
        model.layer(f"bert.encoder.layer.0.{name}", *shape, bias=True)
    model.layer("bert.pooler.dense", 8, 8, bias=True).tensor("cls.predictions.bias", 50)
    model.layer("cls.predictions.transform.dense", 8, 8, bias=True)
    return model.fixed("cls.seq_relationship", 2, 8, bias=True)


def experts():
    model, block = Layout().fixed("embed_tokens", 50, 8), "layers.0.block_sparse_moe"
    for expert in range(4):
        model.layer(f"{block}.experts.{expert}.w1", 16, 8)
        model.layer(f"{block}.experts.{expert}.w2", 8, 16)
    model.fixed(f"{block}.gate", 4, 8).tensor("layers.1.mlp.experts.gate_up_proj", 4, 8, 32)
    return model.fixed("layers.2.moe.input_linear", 4, 16, 8)


def resnet():
    model = Layout().layer("conv1", 8, 3, 7, 7, bn="bn1")
    for block, inputs, width in (("layer1.0", 8, 8), ("layer2.0", 8, 16)):
        model.layer(f"{block}.conv1", width, inputs, 3, 3, bn=f"{block}.bn1")
        model.layer(f"{block}.conv2", width, width, 3, 3, bn=f"{block}.bn2")
    model.layer("layer2.0.downsample.0", 16, 8, 1, 1, bn="layer2.0.downsample.1")
    return model.fixed("fc", 16, 16, bias=True)


def pre_activation():
    """`bn1` comes before `conv1`, though in the first block the widths do not show it."""
    model = Layout().layer("conv1", 8, 3, 3, 3)
    for block, width in (("layer1.0", 8), ("layer2.0", 16)):
        model.batch_norm(f"{block}.bn1", 8).layer(f"{block}.conv2", width, width, 3, 3)
        model.layer(f"{block}.conv1", width, 8, 3, 3, bn=f"{block}.bn2")
    return model.fixed("linear", 10, 16, bias=True)


def wrapped_pre_activation():
    model = Layout().layer("stem.conv", 8, 3, 3, 3, bn="stem.bn").fixed("classifier", 10, 12)
    model.batch_norm("block1.a.bn", 8).layer("block1.a.conv", 12, 8, 1, 1)
    return model.batch_norm("block1.b.bn", 12).layer("block1.b.conv", 12, 12, 3, 3)


def mobilenet():
    model = Layout().layer("conv_stem", 8, 3, 3, 3, bn="bn1")
    model.layer("blocks.0.0.conv_dw", 8, 1, 3, 3, bn="blocks.0.0.bn1")
    model.layer("blocks.0.0.conv_pw", 8, 8, 1, 1, bn="blocks.0.0.bn2")
    model.layer("blocks.1.0.conv_pw", 24, 8, 1, 1, bn="blocks.1.0.bn1")
    model.layer("blocks.1.0.conv_dw", 24, 1, 3, 3, bn="blocks.1.0.bn2")
    model.layer("blocks.1.0.conv_pwl", 12, 24, 1, 1, bn="blocks.1.0.bn3")
    return model.layer("conv_head", 32, 12, 1, 1, bias=True).fixed("classifier", 10, 32, bias=True)


def unet():
    model = Layout().layer("encoder1.0", 8, 3, 3, 3, bias=True)
    model.layer("bottleneck.0", 16, 8, 3, 3, bias=True)
    model.layer("upconv1", 16, 8, 2, 2, axis=1, bias=True)
    model.layer("deconv", 8, 8, 3, 3, axis=1, bias=True, bn="deconv_bn")
    model.fixed("up", 8, 8, 3, 3, bias=True)  # transposed or not: nothing tells
    return model.layer("decoder1.0", 8, 16, 3, 3, bias=True).fixed("conv", 8, 8, 1, 1, bias=True)


def sequence():
    model = Layout().fixed("0", 50, 8).layer("1", 12, 8).layer("3", 12, 12, bias=True, bn="4")
    return model.layer("9", 12, 12, bias=True).fixed("10", 12, 12, bias=True)


def generator():
    model = Layout().layer("main.0", 10, 16, 4, 4, axis=1, bn="main.1")
    return model.layer("main.3", 16, 8, 4, 4, axis=1, bn="main.4").fixed("main.6", 8, 3, 4, 4)


def autoencoder():
    model = Layout().layer("encoder.0", 12, 20, bias=True).layer("encoder.2", 6, 12, bias=True)
    return model.layer("decoder.0", 12, 6, bias=True).fixed("decoder.2", 20, 12, bias=True)


def two_heads():
    model = Layout().layer("shared", 12, 6, bias=True)
    return model.fixed("pi", 6, 12, bias=True).fixed("v", 1, 12, bias=True)


def lstm():
    model = Layout().fixed("encoder", 50, 8).tensor("rnn.bias_ih_l0", 32)
    model.tensor("rnn.weight_ih_l0", 32, 8).tensor("rnn.weight_hh_l0", 32, 8)
    model.tensor("optimizer.state.0.exp_avg", 12, 8)
    return model.layer("fc1", 12, 8, bias=True).fixed("fc2", 50, 12, bias=True)


def vision_transformer():
    model = Layout().tensor("cls_token", 1, 1, 8).tensor("pos_embed", 1, 5, 8)
    model.layer("patch_embed.proj", 8, 3, 4, 4, bias=True).fixed("head", 8, 8, bias=True)
    model.tensor("blocks.0.attn.in_proj_weight", 24, 8).tensor("blocks.0.attn.in_proj_bias", 24)
    model.hidden["blocks.0.attn.in_proj_weight"] = (0, "blocks.0.attn.in_proj_bias")
    model.tensor("blocks.0.norm.weight", 5, 8).tensor("blocks.0.norm.bias", 5, 8)
    return model.layer("blocks.0.mlp.0", 16, 8, bias=True).layer("blocks.0.mlp.2", 8, 16, bias=True)


LAYOUTS = {"nanogpt": gpt2(turned=False), "gpt2_without_biases": gpt2(bias=False)} | {
    build.__name__: build()
    for build in (
        *(gpt2, llama, bert, experts, lstm, vision_transformer, sequence, autoencoder, two_heads),
        *(resnet, pre_activation, wrapped_pre_activation, mobilenet, unet, generator),
    )
}
