"""What to tell a caller whose metric is unknown: our name for it, that we lack it, or a typo.

The other names are those of scikit-learn, scipy, torchmetrics, Keras, Hugging Face's evaluate,
trec_eval, ranx, lm-evaluation-harness and sacrebleu. They are never accepted in place of ours,
since conventions such as the sign, the scale or the average often differ.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from puma_fast._messages import keyword, show, vocabulary


class _Use(NamedTuple):
    """Our way to get what another name stands for."""

    metric: str
    remark: str = ""
    options: Mapping[str, object] = {}


_COMPLEMENT = ", and subtract the score from 1"
_ANY_CUT_OFF = ", or another cut-off"
_OTHER_NAMES = {
    "acc exact_match em": _Use("accuracy", ", or 'mean' for items that are already scored"),
    "acc_norm acc_mutual_info": _Use("mean", " on each item's score, 1 or 0"),
    "subset_accuracy": _Use("accuracy"),
    "error_rate zero_one_loss misclassification_rate": _Use("accuracy", _COMPLEMENT),
    "balanced_acc bacc uar": _Use("balanced_accuracy"),
    "ppv positive_predictive_value": _Use("precision"),
    "fdr false_discovery_rate": _Use("precision", _COMPLEMENT),
    "sensitivity tpr true_positive_rate": _Use("recall"),
    "fnr false_negative_rate miss_rate": _Use("recall", _COMPLEMENT),
    "tnr true_negative_rate selectivity": _Use("specificity"),
    "fpr false_positive_rate fall_out": _Use("specificity", _COMPLEMENT),
    "npv negative_predictive_value": _Use("precision", ", with the other class as the positive"),
    "f f_measure f1_measure dice": _Use("f1"),
    "matthews matthews_corrcoef matthews_correlation phi": _Use("mcc"),
    "kappa cohens_kappa": _Use("cohen_kappa"),
    "qwk quadratic_weighted_kappa": _Use("cohen_kappa", options={"weights": "quadratic"}),
    "hamming hamming_distance": _Use("hamming_loss"),
    "auc auroc auc_roc c_statistic": _Use("roc_auc"),
    "multiclass_auroc": _Use("roc_auc_ovr"),
    "ap": _Use("average_precision", ", or 'map' for ranked documents"),
    "pr_auc auc_pr auprc aupr": _Use("average_precision", ", which sums the curve's steps"),
    "tpr_at_far sensitivity_at_specificity": _Use("tpr_at_fpr", ", where fpr is 1 - specificity"),
    "recall_at_fixed_precision": _Use("recall_at_precision"),
    "top_k top_k_categorical_accuracy": _Use("top_k_accuracy"),
    "cross_entropy bce nll negative_log_likelihood": _Use("log_loss"),
    "brier_score_loss": _Use("brier"),
    "calibration_error expected_calibration_error": _Use("ece"),
    "mean_absolute_error l1 l1_loss": _Use("mae"),
    "median_absolute_error medae": _Use("mdae"),
    "mean_squared_error l2 l2_loss mse_loss": _Use("mse"),
    "root_mean_squared_error rmsd": _Use("rmse"),
    "mean_absolute_percentage_error mmre": _Use("mape", ", which is a fraction: 0.1 is 10%"),
    "r_squared r^2 r² coefficient_of_determination": _Use("r2"),
    "standardized_accuracy standardised_accuracy": _Use("sa"),
    "pearsonr pearson_corrcoef pearson_correlation": _Use("pearson"),
    "corr correlation": _Use("pearson", ", or 'spearman' or 'kendall' for ranks"),
    "spearmanr spearman_rho spearman_corrcoef spearman_correlation": _Use("spearman"),
    "kendalltau kendall_rank_corrcoef tau": _Use("kendall"),
    "average avg nanmean": _Use("mean"),
    "percentile": _Use("quantile", ", whose q runs from 0 to 1"),
    "sacrebleu corpus_bleu": _Use("bleu"),
    "chrf2 corpus_chrf": _Use("chrf"),
    "chrf++ chrf2++ chrfpp": _Use("chrf", options={"word_order": 2}),
    "rouge": _Use("rougeL", ", 'rouge1', 'rouge2' or 'rougeLsum'"),
    "ppl": _Use("perplexity"),
    "recip_rank reciprocal_rank mean_reciprocal_rank": _Use("mrr"),
    "retrieval_reciprocal_rank retrieval_mrr": _Use("mrr"),
    "mean_average_precision retrieval_average_precision retrieval_map": _Use("map"),
    "map_cut": _Use("map@10", _ANY_CUT_OFF),
    "ndcg ndcg_cut retrieval_normalized_dcg": _Use("ndcg@10", _ANY_CUT_OFF),
    "p retrieval_precision": _Use("precision@10", _ANY_CUT_OFF),
    "retrieval_recall": _Use("recall@10", _ANY_CUT_OFF),
    "pass code_eval": _Use("pass@1", ", or another number of tries"),
    "ppi prediction_powered_mean": _Use("judged_mean"),
    "elo bt": _Use("bradley_terry", ", which gives ratings on Elo's scale"),
    "parse_rate successful_parsing_rate": _Use("spr"),
    "throughput tps tokens/s tokens_per_sec": _Use("tokens_per_second"),
    "latency": _Use("p50", ", 'p95', 'p99' or 'mean'"),
}
# What goes before a number, as in ndcg_cut_10, and our name before that number.
_WITH_CUT_OFF = {
    **{name: f"{name}@" for name in ("ndcg", "map", "mrr", "recall", "precision", "pass")},
    **{"p": "precision@", "r": "recall@", "ap": "map@", "rr": "mrr@", "reciprank": "mrr@"},
    **{"pass^": "pass^", "passhat": "pass^", "rouge": "rouge"},
}
# Metrics that we lack. They are listed so that none is taken for a typo of one of ours.
_MEANS_OF_ITEMS = """
    bert_score bleurt comet meteor sari cider frugal_score squad squad_v2 anls toxicity clip_score
    hits hit_rate success r_precision rprec bpref rbp dcg dcg_burges ndcg_burges infap iprec
    iprec_at_recall 11pt_avg set_p set_recall set_f set_map relative_p rndcg ndcg_rel utility
    retrieval_hit_rate retrieval_r_precision retrieval_fall_out coverage_error label_ranking_loss
    label_ranking_average_precision lrap smape symmetric_mean_absolute_percentage_error msle
    mean_squared_log_error mean_squared_logarithmic_error mean_pinball_loss pinball huber crps
    mean_poisson_deviance mean_gamma_deviance mean_tweedie_deviance tweedie_deviance poisson
    log_cosh_error hinge hinge_loss squared_hinge kl_divergence cosine_similarity edit_distance
    psnr ssim peak_signal_noise_ratio structural_similarity_index_measure mpe mbe bias
"""
_OTHERS = """
    ter translation_edit_rate wer word_error_rate cer char_error_rate mer match_error_rate wil wip
    google_bleu gleu nist nist_mt spbleu rouge_w rouge_s rouge_su mauve seqeval word_perplexity
    byte_perplexity bits_per_byte bpb acc_all gm_map gm_bpref jaccard jaccard_index iou mean_iou
    miou roc_auc_ovo precision_at_recall precision_at_fixed_recall specificity_at_sensitivity eer
    mce ace fleiss_kappa gini ks positive_likelihood_ratio negative_likelihood_ratio
    class_likelihood_ratios explained_variance max_error rmsle root_mean_squared_log_error nrmse
    nmae mad mase mdape mdmre wmape weighted_mean_absolute_percentage_error rae rse adjusted_r2
    concordance_corrcoef ccc d2_absolute_error d2_brier d2_log_loss d2_pinball d2_tweedie
    adjusted_rand rand ari mutual_info adjusted_mutual_info normalized_mutual_info nmi ami
    homogeneity completeness v_measure fowlkes_mallows silhouette calinski_harabasz davies_bouldin
    fid std variance min max sum true_positives false_positives true_negatives false_negatives
"""
# These give a table or a curve, and our function for each.
_FUNCTIONS = {
    "confusion_matrix": "pf.confusion_matrix",
    "classification_report": "pf.classification_report",
    "precision_recall_fscore_support": "pf.precision_recall_fscore_support",
    **dict.fromkeys(["roc", "roc_curve"], 'pf.curve("roc", ...)'),
    **dict.fromkeys(["pr_curve", "precision_recall_curve"], 'pf.curve("pr", ...)'),
    "calibration_curve": 'pf.curve("calibration", ...)',
}
_LACKING = ", as it is not built in."
_AVERAGES = "macro|micro|weighted|samples|perclass"
_PREFIX = re.compile("neg|binary|multiclass|multilabel|sparse|categorical|eval|test|val")
_SUFFIX = re.compile("(score|binary|fmeasure|,.*)$")


def _key(name: str) -> str:
    """The same for roc_auc, ROC-AUC and RocAuc."""
    return re.sub(r"[-_\s']", "", name.lower())


def _forms(key: str) -> Iterator[str]:
    """The key, and what is left of it as words that say nothing of the metric are taken off."""
    while True:
        yield key
        yield _SUFFIX.sub("", key)
        if not (prefix := _PREFIX.match(key)):
            return
        key = key[prefix.end() :]


def _numbered(key: str) -> _Use | None:
    """For a name that holds a setting, such as ndcg_cut_10 or top5_accuracy."""
    if match := re.fullmatch(r"(?:top|acc(?:uracy)?@)([1-9]\d*)(?:acc|accuracy)?", key):
        return _Use("top_k_accuracy", options={"k": int(match[1])})
    if match := re.fullmatch(r"bleu([1-9])", key):
        return _Use("bleu", options={"max_ngram_order": int(match[1])})
    if match := re.fullmatch(r"f([2-9]|\d\.\d+)", key):
        return _Use("fbeta", options={"beta": float(match[1])})
    if match := re.fullmatch(r"p(\d\d?(?:\.\d+)?|100)", key):
        return _Use("quantile", options={"q": round(float(match[1]) / 100, 12)})
    match = re.fullmatch(r"([a-z^]+?)(?:cut|at|@)?\.?(\d{1,9}|k)", key)
    if match and match[1] in _WITH_CUT_OFF and key != f"r{match[2]}":
        start = _WITH_CUT_OFF[match[1]]
        if match[2] == "k" or not int(match[2]):
            return _Use(
                start + ("2" if start == "rouge" else "10"), ", or another number from 1 up"
            )
        return _Use(f"{start}{int(match[2])}")
    return None


class _Names:
    """Our names and others', by key."""

    def __init__(self, ours: Collection[str]) -> None:
        self.ours = ours
        self.uses = {_key(one): use for names, use in _OTHER_NAMES.items() for one in names.split()}
        self.uses |= {_key(name): _Use(name) for name in ours if not name.endswith(("@k", "^k"))}
        self.uses["rougen"] = _Use("rouge2", ", or another number from 1 up")
        self.means, self.others = (set(map(_key, s.split())) for s in (_MEANS_OF_ITEMS, _OTHERS))
        self.functions = {_key(name): function for name, function in _FUNCTIONS.items()}

    def has(self, metric: str) -> bool:
        return any(re.sub(r"\d+$", mark, metric) in self.ours for mark in (r"\g<0>", "k", "N"))

    def use(self, key: str) -> _Use | None:
        if found := self.uses.get(key) or _numbered(key):
            return found
        if not (average := re.search(f"^({_AVERAGES})|({_AVERAGES})$", key)):
            return None
        forms = _forms(key[: average.start()] + key[average.end() :])
        if not (found := next(filter(None, map(self.use, forms)), None)):
            return None
        word = average[0].replace("perclass", "per_class")
        if found.metric.startswith("roc_auc") and word == "macro":
            return _Use("roc_auc_ovr")
        return found._replace(metric=f"{found.metric}_{word}")

    def advice(self, key: str) -> str | None:
        """The rest of the sentence, if the name is one that we know."""
        for form in _forms(key):
            bare = re.sub(rf"((@|at|\.)?[\d.]+|@k|{_AVERAGES})$", "", form)
            use = self.use(form)
            if use and self.has(use.metric):
                return self._how(use, negated=key.startswith("neg") and form != key)
            if form in self.functions:
                return f", as that is not one score. In Python, call {self.functions[form]}."
            if {form, bare} & self.means:
                return f"{_LACKING} Score each item yourself, and use 'mean'."
            if use or {form, bare} & self.others or bare == "f1":
                return f"{_LACKING} In Python, pass a function or a pf.Metric that computes it."
        return None

    def _how(self, use: _Use, negated: bool) -> str:
        options = "".join(f" with {keyword(name, value)}" for name, value in use.options.items())
        text = f"; use {use.metric!r}{options}{use.remark}."
        averages = [f"'{use.metric}_{word}'" for word in ("macro", "micro", "weighted")]
        if self.has(f"{use.metric}_macro"):
            text += f" For several classes, use {averages[0]}, {averages[1]} or {averages[2]}."
        return text + (" It is not negated: lower is better." if negated else "")

    def meant(self, key: str) -> str | None:
        """The metric of which this is a likely typo. Numbers are never taken for mistyped."""
        start, number = re.findall(r"(?s)(.*?)(\d*)$", key)[0]
        keys = [*self.uses, *self.means, *self.others]
        keys += [start + number for start in _WITH_CUT_OFF.values() if number]
        keys = [one for one in keys if re.findall(r"\d+", one) == re.findall(r"\d+", key)]
        swaps = (start[:i] + start[i : i + 2][::-1] + start[i + 2 :] for i in range(len(start)))
        close = [one + number for one in swaps if one + number in keys]
        close += difflib.get_close_matches(key, keys, n=1, cutoff=0.75)
        use = self.use(close[0]) if close else None
        if use is None or use.options or use.remark == _COMPLEMENT or not self.has(use.metric):
            return None
        return use.metric


def unknown_metric(name: str, ours: Collection[str]) -> str:
    """The message for a name that is not among ours, which are as `list_metrics` gives them."""
    # trec_eval's P_10 is a precision, where p10 is a percentile.
    key, names = _key(re.sub(r"^P_(?=\d)", "p@", name[:100])), _Names(ours)
    advice = names.advice(key)
    if advice is None:
        meant = names.meant(key)
        advice = "." if meant is None else f". Did you mean {meant!r}?"
        advice += f" {vocabulary().metric_list()} has every name."
    return f"There is no metric {show(name)}{advice}"
