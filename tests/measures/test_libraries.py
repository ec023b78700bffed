"""Models from torchvision, timm and Hugging Face, each with its usual loader and loss, against plain autograd."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader, TensorDataset

import flatlib

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning", "ignore:measuring .* will take")]


def check(model, loader, whole_loss, name, **options):
    """The loss, SAM's step over all the weights, and the exact trace over one small tensor of them."""
    before = copy.deepcopy(model.state_dict())
    plain = copy.deepcopy(model).double().eval()
    weights = dict(plain.named_parameters())
    with sdpa_kernel(SDPBackend.MATH):
        loss = whole_loss(plain)
    (slope,) = torch.autograd.grad(loss, weights[name], create_graph=True)
    trace = sum(torch.autograd.grad(entry, weights[name], retain_graph=True)[0][i] for i, entry in enumerate(slope))
    slopes = torch.autograd.grad(loss, [*weights.values()], materialize_grads=True)
    length = torch.stack([each.norm() for each in slopes]).norm()
    for weight, each in zip(weights.values(), slopes, strict=True):
        weight.data += 0.05 * each / length
    found = flatlib.measure_model(model, loader, measures=["train_loss", "sam_sharpness"], steps=1, **options)
    expected = {"train_loss": loss.item(), "sam_sharpness": (whole_loss(plain) - loss).item()}
    assert found == pytest.approx(expected, rel=1e-5)
    assert flatlib.hessian_trace(model, loader, parameters=name, **options) == pytest.approx(trace.item(), rel=1e-5)
    assert model.training and all(map(torch.equal, before.values(), model.state_dict().values()))


def images(side):
    torch.manual_seed(0)
    x, y = torch.randn(7, 3, side, side), torch.arange(7) % 3
    return x, y, DataLoader(TensorDataset(x, y), 4, shuffle=True, drop_last=True)


def test_a_torchvision_resnet_with_class_weights():
    from torchvision.models import resnet18

    (x, y, loader), weights = images(16), torch.tensor([1.0, 2.0, 5.0])
    whole = nn.CrossEntropyLoss(weights.double())
    check(
        resnet18(num_classes=3), loader, lambda m: whole(m(x.double()), y), "fc.bias", loss=nn.CrossEntropyLoss(weights)
    )


@pytest.mark.parametrize(
    ("name", "weight", "settings"),
    [
        ("test_vit", "blocks.4.norm1.bias", {"img_size": 32, "drop_path_rate": 0.2}),
        (
            "levit_128s",
            "head.linear.bias",
            {"img_size": 32, "embed_dim": (16,) * 3, "depth": (1,) * 3, "num_heads": (1,) * 3},
        ),
    ],
    ids=["with stochastic depth", "with a cache for evaluation"],
)
def test_a_timm_model_with_label_smoothing(name, weight, settings):
    import timm
    from timm.loss import LabelSmoothingCrossEntropy

    (x, y, loader), loss = images(32), LabelSmoothingCrossEntropy()
    check(
        timm.create_model(name, num_classes=3, **settings), loader, lambda m: loss(m(x.double()), y), weight, loss=loss
    )


@pytest.mark.parametrize("task", ["classes", "regression", "tokens"])
def test_a_hugging_face_model_with_its_own_loss_and_a_padding_collator(task):
    import transformers
    from tokenizers import Tokenizer, models

    torch.manual_seed(0)
    core = Tokenizer(models.WordLevel({word: k for k, word in enumerate(["[PAD]", *"abcdefghi"])}, "a"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="[PAD]")
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.BertConfig(
        vocab_size=10, num_labels=1 if task == "regression" else 3, initializer_range=0.5, **sizes
    )
    tokens = [torch.randint(2, 10, (n,)).tolist() for n in (5, 2, 7, 3, 3, 9, 1, 4, 6, 2, 8)]
    label = {"classes": lambda t: t[0] % 3, "regression": lambda t: t[0] / 4, "tokens": lambda t: [k % 3 for k in t]}[
        task
    ]
    rows = [{"input_ids": each, "labels": label(each)} for each in tokens]
    if task == "tokens":
        model, collate = (
            transformers.BertForTokenClassification(config),
            transformers.DataCollatorForTokenClassification(tokenizer),
        )
    else:
        model, collate = (
            transformers.BertForSequenceClassification(config),
            transformers.DataCollatorWithPadding(tokenizer),
        )
    whole = {key: value.double() if value.is_floating_point() else value for key, value in collate(rows).items()}
    loader = DataLoader(rows, 4, shuffle=True, collate_fn=collate)
    check(model, loader, lambda m: m(**whole).loss, "bert.embeddings.LayerNorm.weight")
    assert model.config.problem_type is None  # which its forward pass sets
