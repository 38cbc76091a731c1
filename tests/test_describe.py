"""`describe`, and what an unknown name of a metric is told."""

import json
import math
import re

import numpy as np
import pytest
from commands import run, write_csv
from sklearn.metrics import get_scorer_names

import puma_fast as pf
from puma_fast._metrics.suggestions import _OTHER_NAMES


def refusal(name):
    with pytest.raises(ValueError, match="There is no metric") as caught:
        pf.describe(name)
    return str(caught.value)


def test_a_description():
    found = pf.describe("ece")
    assert found.data == [{"y_true": "a label", "y_score": "a probability, or one for each class"}]
    assert (found.options["n_bins"], found.range, found.higher_is_better) == (10, (0, 1), False)
    assert "n_bins=10" in str(found) and "\n  Range    0 to 1\n  Better   lower" in str(found)
    assert [list(form) for form in pf.describe("p95").data] == [["values"], ["request", "response"]]
    assert "Range    up to 1" in str(pf.describe("sa"))


def test_a_numbered_metric_is_described_with_or_without_its_number():
    general, third = pf.describe("rougeN"), pf.describe("rouge3")
    assert "shared N-grams" in general.formula
    assert general.formula.replace("N-", "3-") == third.formula
    assert (general.name, third.name) == ("rougeN", "rouge3")


def test_a_users_metric_is_described():
    metric = pf.Metric("gap", rows=lambda a, b, c=1: a - b, higher_is_better=None, bounds=(-5, 5))
    found = pf.describe(metric)
    assert (found.name, found.range, found.higher_is_better) == ("gap", (-5, 5), None)
    assert list(found.data[0]) == ["a", "b"]
    assert pf.describe(pf.Metric("size", rows=np.abs)).range == (-math.inf, math.inf)
    with pytest.raises(TypeError, match=r"metric is \['mae'\]; pass one name"):
        pf.describe(["mae"])


def test_a_description_says_truly_whether_sets_of_labels_are_taken():
    for found in map(pf.describe, pf.list_metrics()):
        holds = found.data[0].get("y_pred", "")
        options = {name: 1 for name in ("beta", "pos_label") if name in found.options}
        if holds == "a label":
            with pytest.raises(ValueError, match="needs one label per item"):
                pf.score(found.name, [{1}, {1, 2}], [{1}, {2}], **options)
        elif holds == "a label, or a set of labels":
            assert np.all(pf.score(found.name, [{1}, {1, 2}], [{1}, {2}], **options) > 0)


def test_every_metric_is_described():
    for name in pf.list_metrics():
        found = pf.describe(name)
        assert found.formula and found.formula != found.summary, name
        assert found.name == name and "97" not in repr(found)
        assert repr(found).isascii() and max(map(len, repr(found).splitlines())) <= 88
        json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("advice", "names"),
    {
        "'roc_auc'.": "auroc AUC roc_auc_score BinaryAUROC ROC-AUC val_auc",
        "'roc_auc_ovr'.": "MulticlassAUROC macro_auc",
        "'average_precision'": "pr_auc AUPRC average_precision_score",
        "'f1'. For several classes, use 'f1_macro'": "f1_score F1 MulticlassF1Score",
        "'f1_macro'.": "macro_f1 Macro-F1 f1_score_macro eval_f1_macro",
        "'fbeta_macro' with beta=2": "f2_macro",
        "'recall', and subtract the score from 1": "fnr",
        "'accuracy', or 'mean' for items that are": "acc acc,none exact_match",
        "'mae'. It is not negated": "neg_mean_absolute_error",
        "'r2'.": "r2_score R2 r_squared",
        "'log_loss'. It is not negated": "neg_log_loss",
        "'log_loss'.": "logloss binary_crossentropy SparseCategoricalCrossentropy",
        "'specificity', and subtract the score from 1": "fpr false_positive_rate",
        "'top_k_accuracy' with k=5.": "top5_accuracy acc@5",
        "'chrf' with word_order=2.": "chrF++",
        "'cohen_kappa' with weights=": "qwk",
        "'map@5'.": "map_cut_5 AP@5",
        "'pass@1'.": "pass_at_1",
        "'mcc'.": "matthews_corrcoef matthews_correlation",
        "'ndcg@10'": "ndcg_cut_10 ndcg_cut.10 nDCG@10 ndcg_at_10 ndcg ndcg@0",
        "'precision@10'.": "P_10 P.10 P@10",
        "'recall@100'.": "recall_100 R@100",
        "'mrr'.": "recip_rank RetrievalMRR",
        "'quantile' with q=0.1.": "p10",
        "'quantile' with q=0.999.": "p99.9",
        "'p95'.": "P95",
        "'rougeL'": "ROUGE-L rougeL_fmeasure rouge",
        "'bleu'.": "sacrebleu BLEU SacreBLEUScore",
        "'bleu' with max_ngram_order=2.": "bleu-2",
    }.items(),
)
def test_another_librarys_name_gets_ours(advice, names):
    for name in names.split():
        assert refusal(name).startswith(f"There is no metric {name!r}; use {advice}")


def test_every_scorer_of_scikit_learn_is_known():
    for name in set(get_scorer_names()).difference(pf.list_metrics()):
        assert re.search("; use '|is not built in", refusal(name))


def test_advice_names_only_metrics_and_options_that_exist():
    for use in _OTHER_NAMES.values():
        if use.metric not in ("bradley_terry", "judged_mean") or use.metric in pf.list_metrics():
            assert set(use.options) <= set(pf.describe(use.metric).options)


def test_a_metric_that_we_lack_gets_no_look_alike():
    lacking = "mase smape rmsle ter bleurt meteor hit_rate@5 Rprec f1@10 jaccard_macro roc_auc_ovo"
    for name in lacking.split():
        assert "is not built in" in refusal(name)
    assert "call pf.confusion_matrix" in refusal("confusion_matrix")


@pytest.mark.parametrize(
    ("typo", "meant"),
    {
        "acuracy": "accuracy",
        "f1_marco": "f1_macro",
        "blue": "bleu",
        "rsme": "rmse",
        "meen": "mean",
        "rogue3": "rouge3",
        "ndgc@20": "ndcg@20",
        "sensitivty": "recall",
    }.items(),
)
def test_a_typo_gets_the_nearest_name(typo, meant):
    assert f"Did you mean {meant!r}? pf.list_metrics()" in refusal(typo)


@pytest.mark.parametrize("name", ["", "r3", "xyz", "loss", "false_negativ_rate", "9" * 5000, "\n"])
def test_a_name_like_no_other_gets_no_guess(name):
    assert re.fullmatch(r".{,80}\. pf.list_metrics\(\) has every name\.", refusal(name))


def test_the_command_words_the_advice_as_flags(tmp_path):
    table = write_csv(tmp_path / "a.csv", y=[1, 2], p=[1, 3])
    assert "use 'quantile' with --option q=0.9." in run("score", table, "--pred p --metric p90").err
