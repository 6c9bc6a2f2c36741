"""A camera model that turns a well-lit photo into the same scene shot in the dark."""

from dataclasses import dataclass

import cv2
import numpy as np

_SHADOW_KEPT = 0.45  # the share of uneven light, in stops, that stays in the reference
_BACKLIT_STOPS = (2.5, 6.0)


@dataclass(frozen=True)
class Camera:
    """Ranges are drawn from anew for each picture. The fields from `uneven_light` on are probabilities."""

    stops: tuple[float, float] = (3.0, 6.0)
    photons: tuple[float, float] = (2000.0, 20000.0)
    read_noise: tuple[float, float] = (0.5, 3.0)
    uneven_light: float = 0.0
    lamps: float = 0.0
    jpeg: float = 0.0
    night_sky: float = 0.0
    blotches: float = 0.0
    backlight: float = 0.0


def to_linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def darken(photo: np.ndarray, camera: Camera, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """From an HWC float32 sRGB photo, make a dark 8-bit shot and its reference, both as float32 in [0, 1]."""
    scene = to_linear(photo)
    # An effect that is off draws nothing, so a seed's pictures stay the same.
    if camera.backlight and rng.random() < camera.backlight:
        scene, stops = _against_a_bright_sky(scene, rng)
        photo = to_srgb(scene)
    else:
        if camera.night_sky and rng.random() < camera.night_sky:
            scene = _under_a_night_sky(scene, rng)
            photo = to_srgb(scene)
        stops = np.full((*photo.shape[:2], 1), rng.uniform(*camera.stops), np.float32)
        if rng.random() < camera.uneven_light:
            stops = _uneven_stops(float(stops.max()), scene, rng)
    light = scene * 2**-stops
    if np.ptp(stops):  # shadows are lifted, but a night stays a night
        scene = scene * 2 ** (-_SHADOW_KEPT * (stops - stops.min()))
        photo = to_srgb(scene)
    if rng.random() < camera.lamps:
        # A lamp is as bright in the dark shot as in the reference, which teaches a network to leave it alone.
        lamps = _lamps(photo.shape[0], photo.shape[1], rng)
        light, photo = light + lamps, to_srgb(scene + lamps * (1 - scene))

    photons = float(np.exp(rng.uniform(*np.log(camera.photons))))
    electrons = rng.poisson(light * photons) + rng.normal(0, rng.uniform(*camera.read_noise), light.shape)
    if camera.blotches and rng.random() < camera.blotches:
        electrons = light * photons + _blotchy(electrons - light * photons, rng)
    shot = np.rint(to_srgb((electrons / photons).astype(np.float32)) * 255).astype(np.uint8)
    if rng.random() < camera.jpeg:
        shot = _through_jpeg(shot, int(rng.integers(60, 96)))
    return shot.astype(np.float32) / 255, photo


def relight(dark: np.ndarray, full_gain: float, rng: np.random.Generator) -> np.ndarray:
    """A real dark shot, noise and all, at an exposure between a little darker and most of the way to `full_gain`."""
    most = max(1.0, 0.6 * full_gain)
    gain = float(np.exp(rng.uniform(np.log(0.7), np.log(most))))
    return np.rint((dark * gain).clip(0, 1) * 255) / 255


def _uneven_stops(stops: float, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each pixel's underexposure where a part of the scene is lit: a floodlit subject, a pool of light, or the sky."""
    height, width = scene.shape[:2]
    field = cv2.resize(rng.random((3, 3), np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.7:  # the light follows the scene's edges
        brightness = cv2.GaussianBlur(scene.mean(axis=2), (0, 0), 0.7) ** 0.5
        field = 0.3 * field + brightness / max(float(brightness.max()), 0.3)
    border = float(np.quantile(field, rng.uniform(0.5, 0.95)))
    shade = (0.5 + (border - field) / rng.uniform(0.05, 0.6)).clip(0, 1)[..., None]
    lit = stops * rng.random() ** 3 / 2
    return (lit + (1.3 * stops - lit) * shade).astype(np.float32)


def _sky_cover(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 1): 1 above a ragged skyline, and 0 below it."""
    roofs = rng.uniform(0.2, 0.7) + rng.uniform(-0.2, 0.2, (1, rng.integers(2, 9)))
    outline = cv2.INTER_NEAREST if rng.random() < 0.5 else cv2.INTER_CUBIC
    skyline = height * cv2.resize(roofs.astype(np.float32), (width, 1), interpolation=outline)
    rows = np.arange(height, dtype=np.float32)[:, None]
    return ((skyline - rows) / rng.uniform(1, 3)).clip(0, 1)[..., None]


def _under_a_night_sky(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The scene below a smooth, nearly black sky, which must stay so."""
    height, width = scene.shape[:2]
    cover = _sky_cover(height, width, rng)
    colour = np.exp(rng.uniform(np.log(0.0005), np.log(0.02)) + rng.normal(0, 0.25, 3)).astype(np.float32)
    rows = np.arange(height, dtype=np.float32)[:, None]
    sky = colour * (1 + rng.random() * rows / height)[..., None]
    return scene + cover * (sky - scene)


def _against_a_bright_sky(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The scene below a cloudy day or evening sky, and each pixel's underexposure in a shot exposed for that sky."""
    height, width = scene.shape[:2]
    cover = _sky_cover(height, width, rng)
    tint = np.array([0.45, 0.65, 1.0], np.float32) ** rng.uniform(-0.8, 1.5)
    patches = rng.random(rng.integers(2, 10, 2), np.float32)
    clouds = rng.random() * cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None]
    sky = (rng.uniform(0.3, 1.1) * (clouds + (1 - clouds) * tint / tint.max())).clip(0, 1)
    if rng.random() < 0.5:  # a view through a window: not all that is bright is smooth
        sky = 1 - (1 - 0.6 * sky) * (1 - scene.clip(0, 1))
    return scene + cover * (sky - scene), (1 - cover) * rng.uniform(*_BACKLIT_STOPS)


def _blotchy(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise as a camera's processing leaves it: neighbours agree, and in colour more widely than in brightness."""
    grey = noise.mean(axis=2, keepdims=True)
    grain, blotch = rng.uniform(0.55, 1.1), rng.uniform(0.8, 2.5)
    # A blur divides white noise by about 3.5 times its radius; most of that is given back.
    smooth_grey = 3 * grain * cv2.GaussianBlur(grey, (0, 0), grain)[..., None]
    return smooth_grey + rng.uniform(0.5, 2) * blotch * cv2.GaussianBlur(noise - grey, (0, 0), blotch)


def _lamps(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Linear light of a few warm or white lamps, each a burnt-out core in a halo."""
    rows, columns = np.indices((height, width), np.float32)
    light = np.zeros((height, width, 3), np.float32)
    for _ in range(rng.integers(1, 5)):
        radius = max(1.0, min(height, width) * float(np.exp(rng.uniform(np.log(0.01), np.log(0.1)))))
        distance = np.hypot(rows - rng.uniform(0, height), columns - rng.uniform(0, width)) / radius
        colour = np.array([1.0, 0.65, 0.3], np.float32) ** rng.uniform(-0.3, 1.5)
        light += (rng.uniform(0.5, 4) / (1 + distance**2) ** 2)[..., None] * colour
    return light


def _through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    _, encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[..., ::-1]
