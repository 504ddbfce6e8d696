#include "io/models/conventions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "gpudist/core/text.hpp"

namespace gpudist::io {
namespace {

using enum Meaning;

struct Convention {
  Meaning meaning;
  std::string_view patterns;
};

/// The names of PyTorch, transformers, timm, torchvision, diffusers, llama.cpp, Keras and Caffe.
/// A pattern matches a Word's stem: `fc` stands for `fc1` and `FC_2` too.
constexpr std::array kConventions{
    Convention{weight, "weight weight_orig"},
    Convention{kernel, "kernel"},
    Convention{packed_weight, "qweight weight_packed *_blocks"},
    Convention{recurrent_weight, "weight_ih* weight_hh* weight_hr* recurrent_kernel"},
    Convention{bias, "bias bias_orig weight_bias"},
    Convention{query_bias, "q_bias"},
    Convention{key_bias, "k_bias"},
    Convention{value_bias, "v_bias"},
    Convention{gain, "gamma layer_scale* lambda"},
    Convention{shift, "beta"},
    Convention{mean, "running_mean moving_mean"},
    Convention{statistic,
               "running_var moving_variance num_batches_tracked mean std variance inv_freq "
               "cos_cached sin_cached freqs_cis"},
    Convention{mask, "mask *_mask masked_bias tril"},
    Convention{scale, "scale scales weight_scale scale_weight *_scale_inv *proj_scale *_scales"},
    Convention{activation_scale, "input_*scale* scale_input act*_scale output_scale [kv]_scale"},
    Convention{packing,
               "qzeros zeros *zero_point *g_idx weight_global_scale kernel_scale scb *absmax "
               "*quant_map weight_g"},
    Convention{optimizer_state, "*exp_avg* momentum_buffer square_avg"},

    Convention{optimizer, "*optimizer optimizer_* optimizers optim opt_state metrics"},
    Convention{linear,
               "*proj* *dense* *linear* lin *_lin fc* *_fc query* key* value* *qkv* kv [qkvo] "
               "w w[qkvio] to_* reduction attn_* ffn_* gate up down out output* mlp ffn ff "
               "lora_[ab] receptance inner_product ip hidden*"},
    Convention{convolution, "*conv*"},
    Convention{depthwise, "*depthwise* dw dw_* *_dw *dwconv*"},
    Convention{pointwise, "pointwise*"},
    Convention{transposed,
               "*deconv* *transpose* tconv* convt convt_* conv_t conv_tr convtr* upscore*"},
    Convention{maybe_transposed,
               "up ups up_* *_up upconv* upsampl* upscal* dec decoder* generator gen"},
    Convention{never_transposed,
               "*down* *reduction enc encoder* discriminator *patch* *stem* sr *pool* features "
               "feature_extractor conv[123]d"},
    Convention{turned, "c_attn q_attn c_fc c_proj"},
    Convention{widening, "c_attn c_fc"},
    Convention{embedding,
               "*emb *embs *embd *embed *embeds *embedding *embeddings embed_* embedding_* emb_* "
               "wte wpe shared tok *token *tokens pos pe *positions *_table lut codebook "
               "relative_attention_bias"},
    Convention{normalisation, "*norm* ln ln_* *_ln bn bns bn_* *_bn gn scale scale_* *_scale grn"},
    Convention{batch_normalisation, "batch_normalization batchnorm*"},
    Convention{recurrent, "*lstm* *gru *rnn cell *_cell bidirectional"},
    Convention{attention, "*attn *attention mha"},
    Convention{splits_heads, "query* key* value*"},
    Convention{joins_heads, "output_dense attention_output"},
    Convention{inner,
               "[qkvo]_proj qkv* gate_proj up_proj down_proj gate_up_proj c_attn c_fc c_proj "
               "query* key key_* value_dense pooler pre_classifier pre_logits vocab_transform "
               "conv_head intermediate lora_[ab]"},
    Convention{head,
               "*head *heads head_* *classifier* cls cls_score score *logits* qa_outputs "
               "*prediction* *predictor embed_out vocab_projector visual_projection "
               "text_projection class_embed bbox_embed bbox_pred to_rgb torgb to_rgbs"},
    Convention{within_head, "dense transform"},
    Convention{router, "gate router gate_inp ffn_gate_inp"},
    Convention{experts, "experts *_exps"},
    Convention{waist, "bottleneck mid* center bridge"},
    Convention{stack, "*layer *layers *block *blocks blk h stage stages"},
    Convention{merge,
               "*add *concat* *merge* *multiply average maximum minimum subtract mixed tf.*"},
    Convention{channelwise,
               "activation re_lu leaky_re_lu p_re_lu elu *pooling* *dropout* *padding* cropping* "
               "up_sampling* identity"},

    Convention{entry, "*embed* *stem* input* inp inc conv_in first* feature_extractor"},
    Convention{early,
               "conv conv[123]d features backbone trunk body enc encoder down downs down_blocks"},
    Convention{middle, "layer layers block blocks h stage stages mid* upconv* bottleneck hidden*"},
    Convention{late, "dec decoder up ups up_blocks fc linear dense pooler neck conv_head pre_*"},
    Convention{exit, "out outc output* out_* *_out final* last*"},

    Convention{layer_word,
               "conv convs conv[123]d convolution dwconv deconv pointwise res fc linear dense"},
    Convention{norm_word, "bn bns batch batchnorm norm norms normalization scale"},
    Convention{turned_model, "gpt2 openai-gpt imagegpt decision_transformer"},
    Convention{side_file,
               "config.json generation_config.json *processor_config.json tokenizer* "
               "special_tokens_map.json added_tokens.json vocab.* merges.txt chat_template.* "
               "spiece.model sentencepiece*.model configuration_*.py modeling_*.py "
               "tokenization_*.py"}};

constexpr std::array<std::string_view, 11> kNormalisedBlocks{
    "conv_pw bn1 conv_dw bn2 conv_pwl bn3",
    "conv_dw bn1 conv_pw bn2",
    "conv_exp bn1 conv_pwl bn2",
    "conv_stem bn1 conv_head bn2",
    "conv_stem bn1",
    "conv bn1",
    "skip skipbn",
    "conv_head norm_head",
    "_expand_conv _bn0 _depthwise_conv _bn1 _project_conv _bn2",
    "_depthwise_conv _bn1 _project_conv _bn2",
    "depthwise_conv batch_norm"};

bool matches(const Convention& convention, const std::string& text) {
  return std::ranges::any_of(split(convention.patterns, ' '), [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  });
}

std::uint64_t meanings_of(const std::string& text) {
  static_assert(static_cast<int>(side_file) < 64);
  std::uint64_t meanings = 0;
  for (const Convention& convention : kConventions) {
    if (matches(convention, text))
      meanings |= std::uint64_t{1} << static_cast<int>(convention.meaning);
  }
  return meanings;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Runs of letters, and runs of digits. The 2 of `conv2d` counts as a letter.
std::vector<std::string> tokens_of(const std::string& text) {
  std::vector<std::string> tokens;
  bool was_number = false;
  bool is_open = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool is_rank = letter >= '1' && letter <= '3' && text[at + 1] == 'd' && !was_number;
    const bool is_number = is_digit(letter) && !is_rank;
    const bool is_gap = letter == '_' || letter == '-' || letter == ' ';
    if (!is_gap && (!is_open || is_number != was_number)) tokens.emplace_back();
    if (!is_gap) tokens.back() += letter;
    is_open = !is_gap;
    was_number = is_number;
  }
  return tokens;
}

}  // namespace

Word::Word(std::string_view spelling) : text(lower_case(spelling)), tokens(tokens_of(text)) {
  std::vector<std::string> letters;
  for (const std::string& token : tokens) {
    if (const std::optional<Index> number = parse_number<Index>(token)) {
      numbers.push_back(*number);
    } else if (token.size() == 1 && &token != tokens.data() && is_digit((&token)[-1].back())) {
      numbers.push_back(token[0]);  // `res2a` comes before `res2b`
    } else {
      letters.push_back(token);
    }
  }
  stem = join(letters, "_");
}

const Word& Dictionary::operator[](const std::string& spelling) {
  const auto [entry, is_new] = words_.try_emplace(spelling, spelling);
  Word& word = entry->second;
  if (!is_new) return word;
  if (!meanings_.contains(word.stem)) meanings_[word.stem] = meanings_of(word.stem);
  word.meanings = meanings_[word.stem];
  return word;
}

bool means(const std::string& text, Meaning meaning) {
  return matches(*std::ranges::find(kConventions, meaning, &Convention::meaning), text);
}

std::span<const std::string_view> normalised_blocks() { return kNormalisedBlocks; }

}  // namespace gpudist::io
