import pytest
import torch
from support import Labelled, image_maker, same_tensors
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import cross_entropy

from atari_cl.core.method import TaskInfo
from atari_cl.methods.dgr import DGR
from atari_cl.nets.vae import VAE

TASKS = [TaskInfo("a", 2), TaskInfo("b", 3), TaskInfo("c", 2)]
X = torch.randn(6, 3, 16, 16, generator=torch.Generator().manual_seed(0))
Y = torch.arange(6) % 2


def third_task():
    """Its phase, once the generator and the solver have moved on from their former selves."""
    torch.manual_seed(0)
    method = DGR(image_maker(), TASKS, DGR.Settings(latent=3, generator_width=2))
    (phase,) = method.phases(2)
    for begun in False, True:
        for weight in [*method.net.parameters(), *method.generator.parameters()]:
            weight.data.normal_(std=0.2)
        if not begun:
            phase.begin(None)
            assert same_tensors(method.former_generator.state_dict(), method.generator.state_dict())
            assert same_tensors(method.former.state_dict(), method.net.state_dict())
    torch.manual_seed(1)
    return method, phase, method.former_generator.sample(6)


def test_the_solver_weighs_real_and_replayed_images_by_their_tasks():
    method, phase, replayed = third_task()

    def logits(net, x, tasks):
        return torch.cat([net.on(task)(x).logits for task in range(tasks)], dim=1)

    real = cross_entropy(logits(method.net, X, 3), 5 + Y)
    old = cross_entropy(
        logits(method.net, replayed, 3), logits(method.former, replayed, 2).argmax(1)
    )
    torch.manual_seed(1)
    assert phase.loss(Labelled(X, Y, torch.full_like(Y, 2))).item() == pytest.approx(
        (real + 2 * old).item() / 3, rel=1e-5
    )
    assert (method.phases(0)[0].generated, phase.generated) == (0, 1)


def test_the_generator_learns_from_the_same_mixture():
    method, phase, replayed = third_task()
    errors = method.generator.errors(torch.cat([X, replayed]))
    torch.manual_seed(1)
    expected = (errors[:6].mean() + 2 * errors[6:].mean()) / 3
    torch.testing.assert_close(phase.companion.loss(Labelled(X, Y)), expected)
    assert set(phase.companion.trained_weights) == set(method.generator.parameters())


def test_the_generators_loss_is_the_negative_elbo_per_value():
    vae, x = VAE((1, 32, 32), latent=3, width=2), 3 * torch.randn(4, 1, 32, 32)
    vae.encoder[-1].bias.data += 1
    mean, log_variance = vae.encoder(x).chunk(2, dim=1)
    posterior = Normal(mean, (log_variance / 2).exp())
    torch.manual_seed(0)
    decoded = vae.decoder(posterior.rsample())
    likelihood = Normal(decoded, 1).log_prob(x) - Normal(0, 1).log_prob(torch.zeros(()))
    elbo = likelihood.sum((1, 2, 3)) - kl_divergence(posterior, Normal(0, 1)).sum(1)
    torch.manual_seed(0)
    torch.testing.assert_close(vae.errors(x), -elbo / 1024)
